data "servicenow_rate_limit_callers" "incident_reads" {
  endpoint = "GET /now/v2/table/incident"
}

output "suggested_limits" {
  value = { for c in data.servicenow_rate_limit_callers.incident_reads.callers : c.user => c.suggested_limit }
}
