resource "servicenow_rate_limit_policy" "incident_reads" {
  endpoints = ["GET /now/table/incident", "GET /now/v2/table/incident"]

  all_users = 100
  roles     = { itil = 200 }
  users     = { svc_monitoring = 500 }
}
