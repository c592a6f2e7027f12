locals {
  tables = ["incident", "problem", "change_request"]
}

# 6 read endpoints for each of 3 tables make 18 rules.
resource "servicenow_rate_limit_user_policy" "reporting" {
  user = "svc_reporting"

  limits = merge([
    for table in local.tables :
    { for endpoint in provider::servicenow::table_endpoints(table, "read") : endpoint => 200 }
  ]...)
}
