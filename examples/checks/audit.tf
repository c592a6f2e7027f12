data "servicenow_rate_limit_usage" "quarter" {
  count = var.check == "audit" ? 1 : 0
}

locals {
  unowned     = flatten(data.servicenow_rate_limit_rules.unowned[*].rules[*].id)
  owned_rules = [for r in flatten(data.servicenow_rate_limit_usage.quarter[*].rules) : r if !contains(local.unowned, r.rule_id)]

  findings = {
    loose = [
      for r in local.owned_rules : "${r.rule_name}: ${r.requests_per_hour}, suggested limit ${r.suggested_limit}"
      if try(r.requests_per_hour > 4 * r.suggested_limit, false) && r.requests_per_hour < 2147483647
    ]
    unused      = [for r in local.owned_rules : r.rule_name if r.suggested_limit == null]
    acceptances = flatten([for p in local.policies : formatlist("%s on %s", try(keys(p.accept_throttling), []), sort(p.endpoints)[0])])
    strays      = local.strays
  }
}

output "audit" {
  value = var.check != "audit" ? null : {
    for kind, entries in local.findings : "${kind} (${length(entries)})" => slice(entries, 0, min(5, length(entries)))
  }
}
