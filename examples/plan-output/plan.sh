terraform plan -no-color -out=saved.tfplan > plan.txt 2>&1
terraform show -json saved.tfplan > plan.json
