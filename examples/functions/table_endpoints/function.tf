resource "servicenow_rate_limit_policy" "cmdb_writes" {
  endpoints = provider::servicenow::table_endpoints("cmdb_ci", "write")
  users     = { svc_cmdb_sync = 2000 }
}
