resource "servicenow_rate_limit_rule" "itil_reads" {
  name              = "Limit incidents by itil"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = 100
  apply_to          = "users_with_role"
  role              = "itil"
}

resource "servicenow_rate_limit_rule" "cmdb_updates" {
  name              = "CMDB sync updates"
  endpoint          = "PATCH /now/v2/table/cmdb_ci/{sys_id}"
  requests_per_hour = 2000
  apply_to          = "single_user"
  user              = "svc_cmdb_sync"
}

resource "servicenow_rate_limit_rule" "downloads" {
  name              = "Attachment downloads"
  endpoint          = "GET /now/attachment/{sys_id}/file"
  requests_per_hour = 500
  apply_to          = "all_users"
}
