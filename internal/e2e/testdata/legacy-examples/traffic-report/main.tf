# Reports the last day's traffic. It changes nothing on the instance.

data "servicenow_rate_limit_counts" "today" {
  since = "24h"
}

data "servicenow_rate_limit_violations" "today" {
  since = "24h"
  limit = 0
}

output "counts" {
  value = [
    for count in data.servicenow_rate_limit_counts.today.counts :
    "${count.user}: ${count.requests} under ${coalesce(count.rule_name, count.rule_id)} at ${count.hour}"
  ]
}

output "violations_by_user" {
  value = data.servicenow_rate_limit_violations.today.by_user
}
