# Fails the plan when it lowers a caller's limit below their recorded traffic.

data "servicenow_rate_limit_counts" "recorded" {
  lifecycle {
    # A count with no user name is skipped below, as a deleted user's.
    postcondition {
      condition     = length(self.counts) == 0 || anytrue([for count in self.counts : count.user != count.user_id])
      error_message = "The gate needs an account that can read user names."
    }
  }
}

locals {
  planned_rules = concat([servicenow_rate_limit_rule.default], values(servicenow_rate_limit_rule.user))

  counts_by_caller = {
    for count in data.servicenow_rate_limit_counts.recorded.counts :
    "${count.user} on ${count.endpoint}" => count...
    if count.user != count.user_id && contains(local.planned_rules[*].rest_api_resource, coalesce(count.endpoint, "gone"))
  }
}

# This supplies each caller's roles and present limit.
data "servicenow_effective_rate_limit" "caller" {
  for_each = local.counts_by_caller

  endpoint = each.value[0].endpoint
  user     = each.value[0].user
}

locals {
  peaks = {
    for key, counts in local.counts_by_caller : key => max([
      for hour in distinct(counts[*].hour) : sum([for count in counts : count.requests if count.hour == hour])
    ]...)
  }

  winners = {
    for key, caller in data.servicenow_effective_rate_limit.caller :
    key => provider::servicenow::effective_rule(local.planned_rules, caller.endpoint, caller.user, caller.roles)
  }

  throttled = [
    for key, rule in { for key, rule in local.winners : key => rule if rule != null } :
    "${key}: peak ${local.peaks[key]}, planned limit ${rule.requests_per_hour}"
    if rule.requests_per_hour < min(local.peaks[key], coalesce(data.servicenow_effective_rate_limit.caller[key].requests_per_hour, local.peaks[key]))
  ]
}

output "throttled" {
  value = local.throttled

  precondition {
    condition     = length(local.throttled) == 0
    error_message = "This change would throttle:\n${join("\n", local.throttled)}"
  }
}
