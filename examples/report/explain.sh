provider=$(ls traffic/.terraform/providers/*/nowlimits/servicenow/*/*/terraform-provider-servicenow*)

terraform -chdir=traffic output -raw history > history.txt
"$provider" report -user svc_reporting history.txt > svc_reporting.html
"$provider" report -user svc_reporting -format csv history.txt
