resource "servicenow_rate_limit_user_policy" "cmdb_sync" {
  user   = "svc_cmdb_sync"
  limits = { "GET /now/v2/table/cmdb_ci" = 50000 } # return to 1000 on 2030-01-07
}
