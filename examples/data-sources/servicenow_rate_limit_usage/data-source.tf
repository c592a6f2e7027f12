data "servicenow_rate_limit_usage" "all" {
  headroom = 0.5
}

output "suggested_limits" {
  value = [
    for rule in data.servicenow_rate_limit_usage.all.rules :
    "${rule.rule_name}: ${rule.requests_per_hour} now, ${rule.suggested_limit} suggested"
    if rule.suggested_limit != null
  ]
}
