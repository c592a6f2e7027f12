variable "environment" {
  type = string
}

locals {
  budgets  = yamldecode(file("${path.module}/budgets.yaml"))
  settings = ["endpoints", "all_users", "roles", "users", "accept_throttling"]

  # Smaller instances get a part of production's limits.
  share = { dev = 0.25, test = 0.5, production = 1 }[var.environment]
}

resource "servicenow_rate_limit_policy" "budget" {
  for_each = local.budgets

  endpoints = each.value.endpoints
  all_users = ceil(each.value.all_users * local.share)
  roles     = { for role, limit in coalesce(try(each.value.roles, null), {}) : role => ceil(limit * local.share) }
  users     = { for user, limit in coalesce(try(each.value.users, null), {}) : user => ceil(limit * local.share) }

  on_throttle       = var.environment == "production" ? "error" : "warn"
  accept_throttling = try(each.value.accept_throttling, null)

  lifecycle {
    precondition {
      condition     = length(setsubtract(keys(each.value), local.settings)) == 0
      error_message = "In budgets.yaml, ${each.key} can have only ${join(", ", local.settings)}."
    }
  }
}
