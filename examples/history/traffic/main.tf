resource "servicenow_rate_limit_history" "all" {
  lifecycle {
    prevent_destroy = true
  }
}

output "history" {
  value     = servicenow_rate_limit_history.all.data
  sensitive = true
}

output "days_observed" {
  value = servicenow_rate_limit_history.all.days_observed
}

output "recorded_at" {
  value = servicenow_rate_limit_history.all.recorded_at
}
