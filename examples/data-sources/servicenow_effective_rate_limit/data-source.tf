data "servicenow_effective_rate_limit" "abel" {
  endpoint = "GET /now/v2/table/incident"
  user     = "abel.tuter"
}

output "abel_limit" {
  value = data.servicenow_effective_rate_limit.abel.requests_per_hour
}

output "why" {
  value = data.servicenow_effective_rate_limit.abel.reason
}
