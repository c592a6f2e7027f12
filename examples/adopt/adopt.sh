terraform -chdir=survey init
terraform -chdir=survey apply
terraform -chdir=survey output -raw imports > imports.tf

terraform init
terraform plan -generate-config-out=policies.tf
terraform apply
rm imports.tf
