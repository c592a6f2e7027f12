resource "servicenow_rate_limit_history" "all" {
  exclusions = [
    { user = "svc_cmdb_sync", from = "2030-01-05", to = "2030-01-06" }, # CMDB migration
  ]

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
