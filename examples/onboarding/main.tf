resource "servicenow_rate_limit_user_policy" "hr_feed" {
  user = "svc_hr_feed"

  limits = {
    "GET /now/v2/table/incident" = 5000
    "GET /now/v2/table/sys_user" = 5000
  }
}
