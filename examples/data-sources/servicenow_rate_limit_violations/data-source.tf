data "servicenow_rate_limit_violations" "this_week" {
  since = "7d"
  limit = 10
}

output "refused_by_user" {
  value = data.servicenow_rate_limit_violations.this_week.by_user
}
