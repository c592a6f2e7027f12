variable "check" {
  type    = string
  default = ""

  validation {
    condition     = contains(["", "nightly", "audit"], var.check)
    error_message = "The value of check must be nightly or audit."
  }
}

data "servicenow_rate_limit_rules" "unowned" {
  count            = var.check == "" ? 0 : 1
  except_endpoints = local.owned
}

locals {
  policies = concat([servicenow_rate_limit_policy.incident_reads], values(servicenow_rate_limit_policy.writes))
  owned    = flatten([for policy in local.policies : tolist(policy.endpoints)])
  known    = try(file("${path.module}/known-rules.txt"), "")

  strays = [
    for rule in flatten(data.servicenow_rate_limit_rules.unowned[*].rules) :
    format("  %v %q on %v", rule.id, rule.name, rule.endpoint) if !strcontains(local.known, rule.id)
  ]
}

output "no_strays" {
  value = true

  precondition {
    condition     = var.check != "nightly" || length(local.strays) == 0
    error_message = "No policy owns these rules:\n${join("\n", local.strays)}"
  }
}
