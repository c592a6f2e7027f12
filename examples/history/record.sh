terraform -chdir=traffic init
terraform -chdir=traffic apply
