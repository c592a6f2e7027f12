terraform init
terraform plan
