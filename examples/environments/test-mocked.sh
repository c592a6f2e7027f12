terraform init
terraform test -filter=mocked.tftest.hcl
