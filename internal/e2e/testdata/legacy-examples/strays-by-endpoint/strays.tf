variable "check_strays" {
  type    = bool
  default = false
}

data "servicenow_rate_limit_rules" "global" {
  count = var.check_strays ? 1 : 0
  scope = "global"
}

data "servicenow_rate_limit_rules" "owned" {
  for_each = toset(var.check_strays ? local.owned : [])
  endpoint = each.key
}

locals {
  policies  = [servicenow_rate_limit_policy.incident_reads]
  owned     = flatten([for policy in local.policies : tolist(policy.endpoints)])
  owned_ids = flatten([for found in data.servicenow_rate_limit_rules.owned : found.rules[*].id])

  strays = [
    for rule in flatten(data.servicenow_rate_limit_rules.global[*].rules) :
    "${rule.name} on ${rule.endpoint}, made by ${coalesce(rule.created_by, "?")}"
    if !contains(local.owned_ids, rule.id)
  ]
}

output "strays" {
  value = local.strays

  precondition {
    condition     = length(local.strays) == 0
    error_message = "No policy owns these rules:\n${join("\n", local.strays)}"
  }
}
