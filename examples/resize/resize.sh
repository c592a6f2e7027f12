terraform -chdir=../traffic output -raw history > suggest/history.txt
terraform -chdir=suggest init
terraform -chdir=suggest apply
terraform -chdir=suggest output -raw limits > limits.yaml
terraform plan
