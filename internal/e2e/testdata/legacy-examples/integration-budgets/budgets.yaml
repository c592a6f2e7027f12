# Requests per hour, by integration user and endpoint.
svc_monitoring:
  GET /now/v2/table/incident: 1000
  POST /now/v2/table/incident: 200
svc_cmdb_sync:
  GET /now/v2/table/cmdb_ci: 5000
  PATCH /now/v2/table/cmdb_ci/{sys_id}: 2000
svc_reporting:
  GET /now/v1/stats/incident: 60
