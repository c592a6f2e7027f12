# One limit over every endpoint of a table. That is 18 rules, and each keeps its own count.

resource "servicenow_rate_limit_rule" "change_request" {
  for_each = provider::servicenow::table_endpoints("change_request", "all")

  name              = each.key
  endpoint          = each.key
  requests_per_hour = 1000
  apply_to          = "all_users"
}
