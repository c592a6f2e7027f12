resource "servicenow_rate_limit_user_policy" "monitoring" {
  user = "svc_monitoring"

  limits = {
    "GET /now/v2/table/incident" = 5000
    "GET /now/v2/table/problem"  = 500
    "POST /now/import/imp_user"  = 200
  }
}

resource "servicenow_rate_limit_user_policy" "hr_feed" {
  user = "svc_hr_feed"

  limits = merge(
    { for endpoint in provider::servicenow::table_endpoints("sys_user", "read") : endpoint => 5000 },
    { "POST /now/import/imp_user" = 200 },
  )
}
