terraform init
terraform plan -detailed-exitcode -lock=false -var check=nightly
