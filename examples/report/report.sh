terraform -chdir=traffic init
provider=$(ls traffic/.terraform/providers/*/nowlimits/servicenow/*/*/terraform-provider-servicenow*)

terraform -chdir=traffic output -raw history | "$provider" report > usage.html
