terraform -chdir=../traffic init
terraform -chdir=../traffic output -raw history > history.txt
