# One limit over every endpoint of a table. That is 18 rules, and each keeps its own count.
resource "servicenow_rate_limit_policy" "change_request" {
  endpoints = provider::servicenow::table_endpoints("change_request", "all")
  all_users = 1000
}
