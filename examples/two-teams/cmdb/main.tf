resource "servicenow_rate_limit_rule" "sync" {
  name              = "CMDB sync reads incidents"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = 5000
  apply_to          = "single_user"
  user              = "svc_cmdb_sync"
}
