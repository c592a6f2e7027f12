data "servicenow_rate_limit_rules" "all" {
  active = true
}

locals {
  rules     = [for rule in data.servicenow_rate_limit_rules.all.rules : rule if rule.api_resource != null]
  endpoints = toset([for rule in local.rules : rule.endpoint if rule.scope == "global"])

  # A policy owns every rule on its endpoints, those of other applications included.
  limits_by_endpoint = {
    for rule in local.rules :
    rule.endpoint => "${coalesce(rule.user_id, rule.role_id, "all")}=${rule.requests_per_hour}"...
    if contains(local.endpoints, rule.endpoint)
  }
  groups = values({ for endpoint, limits in local.limits_by_endpoint : join(" ", sort(limits)) => endpoint... })
}

# The index keeps labels unique when endpoints differ only in case or punctuation.
output "imports" {
  value = join("\n", [for index, endpoints in local.groups : <<-END
    import {
      to = servicenow_rate_limit_policy.${replace(lower(endpoints[0]), "/[^a-z0-9]+/", "_")}_${index}
      id = "${join(",", endpoints)}"
    }
    END
  ])
}
