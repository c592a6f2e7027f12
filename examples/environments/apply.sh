terraform init
terraform workspace select -or-create "$ENVIRONMENT"
terraform apply -var "environment=$ENVIRONMENT"
