resource "servicenow_rate_limit_policy" "rules_table" {
  endpoints = [
    "GET /now/v2/table/sys_rate_limit_rules",
    "POST /now/v2/table/sys_rate_limit_rules",
    "PATCH /now/v2/table/sys_rate_limit_rules/{sys_id}",
    "DELETE /now/v2/table/sys_rate_limit_rules/{sys_id}",
  ]

  all_users = 10
  users     = { terraform = 10000 }
}
