data "servicenow_api_traffic" "week" {
  since = "7d"
  limit = 20
}

output "busiest" {
  value = [
    for c in data.servicenow_api_traffic.week.callers :
    "${c.requests} by ${c.user}: ${c.api_name} ${c.version} ${c.method} ${c.resource}"
  ]
}
