resource "servicenow_rate_limit_history" "all" {
  retention_days = 400 # includes the previous year-end peak

  # The gate and suggested limits ignore this user's traffic during a migration.
  exclusions = [{ user = "svc_reporting", from = "2027-01-09", to = "2027-01-10" }]

  lifecycle {
    prevent_destroy = true
  }
}

output "history" {
  value     = servicenow_rate_limit_history.all.data
  sensitive = true
}
