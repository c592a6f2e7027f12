terraform init
terraform plan -generate-config-out=policies.tf
terraform apply
rm teams.tf
