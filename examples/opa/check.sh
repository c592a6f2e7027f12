terraform plan -out=saved.tfplan
terraform show -json saved.tfplan >plan.json
opa eval --fail-defined --format raw --data rate_limits.rego --input plan.json 'data.rate_limits.deny[_]'
