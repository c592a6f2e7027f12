variable "environment" {
  type = string
}

locals {
  # Smaller instances get a fraction of production's limits.
  scale = { dev = 0.25, test = 0.5, production = 1 }[var.environment]

  limits = { for name, parts in local.parts : name => [for part in parts : {
    endpoints = try(part.endpoints, [])
    all_users = try(part.all_users == 2147483647 ? part.all_users : ceil(part.all_users * local.scale), null)
    roles     = try({ for role, n in part.roles : role => ceil(n * local.scale) if n != null }, {})
    users     = try({ for user, n in part.users : user => ceil(n * local.scale) if n != null }, {})
  }] }
}

resource "servicenow_rate_limit_policy" "budget" {
  for_each = { for name, parts in local.parts : name => parts[0] }

  endpoints = local.limits[each.key][0].endpoints
  all_users = local.limits[each.key][0].all_users
  roles     = local.limits[each.key][0].roles
  users     = local.limits[each.key][0].users
  overrides = can(each.value.overrides) ? [for i, limits in local.limits[each.key] : limits if i > 0] : null

  unmanaged_users   = try(each.value.unmanaged_users, null)
  accept_throttling = try(each.value.accept_throttling, null)
  min_evidence_days = try(each.value.min_evidence_days, null)
  api               = try(each.value.api, null)
  on_throttle       = var.environment == "production" ? try(each.value.on_throttle, null) : "warn"

  lifecycle {
    precondition {
      condition     = length([for name in local.names : name if name == each.key]) < 2
      error_message = "In budgets.yaml, two entries are named ${each.key}."
    }
    precondition {
      condition     = length(local.errors[each.key]) == 0
      error_message = "In budgets.yaml: ${join("; ", local.errors[each.key])}."
    }
  }
}
