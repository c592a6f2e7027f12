terraform init
terraform plan -generate-config-out=user_policies.tf
terraform apply
rm integrations.tf
