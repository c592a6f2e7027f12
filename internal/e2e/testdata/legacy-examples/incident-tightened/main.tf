resource "servicenow_rate_limit_policy" "incident_reads" {
  endpoints = ["GET /now/table/incident", "GET /now/v2/table/incident"]

  all_users = 100
  roles     = { itil = 200 }
  users     = { svc_monitoring = 50, svc_reporting = 360 }

  accept_throttling = { svc_monitoring = 50 } # INC0012345
}
