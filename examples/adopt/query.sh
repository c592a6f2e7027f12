terraform init
terraform query -generate-config-out=policies.tf
terraform apply
