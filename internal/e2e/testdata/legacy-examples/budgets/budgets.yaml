# Production's limits, in requests per hour on each endpoint.
incident_reads:
  endpoints:
    - GET /now/table/incident
    - GET /now/v2/table/incident
  all_users: 1000
  users:
    svc_monitoring: 5000
    svc_reporting: 605

cmdb_writes:
  endpoints:
    - POST /now/v2/table/cmdb_ci
    - PATCH /now/v2/table/cmdb_ci/{sys_id}
  all_users: 100
  users:
    svc_cmdb_sync: 2000
  # To cut a limit to below its user's recorded traffic, also name the user here:
  # accept_throttling:
  #   svc_cmdb_sync: 2000
