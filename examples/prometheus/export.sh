set -e
terraform init
terraform apply -auto-approve
terraform output -raw metrics > servicenow.tmp
mv servicenow.tmp servicenow.prom # atomic, so the collector never reads a partial file
