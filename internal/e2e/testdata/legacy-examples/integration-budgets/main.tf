# A budget for each integration, from a file that its owners can edit.

locals {
  budgets = merge([
    for user, limits in yamldecode(file("${path.module}/budgets.yaml")) : {
      for endpoint, limit in limits :
      "${user} ${endpoint}" => { user = user, endpoint = endpoint, limit = limit }
    }
  ]...)
}

resource "servicenow_rate_limit_rule" "budget" {
  for_each = local.budgets

  name              = each.key
  endpoint          = each.value.endpoint
  requests_per_hour = each.value.limit
  apply_to          = "single_user"
  user              = each.value.user
}
