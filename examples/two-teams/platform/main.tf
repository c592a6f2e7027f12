resource "servicenow_rate_limit_policy" "incident_reads" {
  endpoints       = ["GET /now/v2/table/incident"]
  all_users       = 1000
  unmanaged_users = ["svc_cmdb_*", "svc_reporting"]
}
