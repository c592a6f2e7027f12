data "servicenow_rate_limit_callers" "all" {
  headroom = 0.5
}

output "suggested_limits" {
  value = [
    for index, c in data.servicenow_rate_limit_callers.all.callers :
    format("%v on %v: %v", c.user, c.endpoint, c.suggested_limit) if index < 20 && c.endpoint != null
  ]
}
