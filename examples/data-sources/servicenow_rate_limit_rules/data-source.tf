data "servicenow_rate_limit_rules" "incident" {
  table  = "incident"
  active = true
}

output "incident_limits" {
  value = [
    for rule in data.servicenow_rate_limit_rules.incident.rules :
    "${rule.name}: ${rule.requests_per_hour} on ${rule.endpoint}"
  ]
}
