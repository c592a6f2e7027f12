data "servicenow_rate_limit_callers" "recent" {
  since = "1h"
}

output "callers" {
  value = [
    for index, c in data.servicenow_rate_limit_callers.recent.callers :
    format("%v on %v: peak %v, %v rejected, suggested limit %v", c.user, c.endpoint, c.peak_requests, c.violations, c.suggested_limit)
    if index < 20 && c.endpoint != null
  ]
}
