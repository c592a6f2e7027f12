resource "servicenow_rate_limit_rule" "terraform" {
  for_each = toset([
    "GET /now/v2/table/sys_rate_limit_rules",
    "POST /now/v2/table/sys_rate_limit_rules",
    "PATCH /now/v2/table/sys_rate_limit_rules/{sys_id}",
    "DELETE /now/v2/table/sys_rate_limit_rules/{sys_id}",
  ])

  name              = "Terraform: ${each.key}"
  endpoint          = each.key
  requests_per_hour = 10000
  apply_to          = "single_user"
  user              = "terraform"
}
