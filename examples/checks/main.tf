resource "servicenow_rate_limit_policy" "incident_reads" {
  endpoints = ["GET /now/table/incident", "GET /now/v2/table/incident"]

  all_users = 100
  roles     = { itil = 200 }
  users     = { svc_monitoring = 500 }
}

resource "servicenow_rate_limit_policy" "writes" {
  for_each  = toset(["cmdb_ci", "sc_request"])
  endpoints = ["POST /now/v2/table/${each.key}"]
}
