resource "servicenow_rate_limit_user_policy" "cmdb_sync" {
  user   = "svc_cmdb_sync"
  limits = { "GET /now/v2/table/cmdb_ci" = 1000 }
}
