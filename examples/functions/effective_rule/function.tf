resource "servicenow_rate_limit_rule" "by_role" {
  for_each = { itil = 100, import_admin = 500 }

  name              = "Problem reads by ${each.key}"
  endpoint          = "GET /now/v2/table/problem"
  requests_per_hour = each.value
  apply_to          = "users_with_role"
  role              = each.key
}

# 100, the lower of the two roles' limits, and known before either rule exists.
output "abel_limit" {
  value = provider::servicenow::effective_rule(
    servicenow_rate_limit_rule.by_role,
    "GET /now/v2/table/problem",
    "abel.tuter",
    ["itil", "import_admin"],
  ).requests_per_hour
}
