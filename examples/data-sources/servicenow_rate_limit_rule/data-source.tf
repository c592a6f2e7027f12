data "servicenow_rate_limit_rule" "incidents" {
  name = "Limit incidents"
}

output "incident_limit" {
  value = data.servicenow_rate_limit_rule.incidents.requests_per_hour
}
