# Production's limits, in requests per hour. An entry accepts any argument of a policy.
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
  users:
    svc_cmdb_sync: 2000
  overrides:
    - endpoints: [POST /now/v2/table/cmdb_ci]
      all_users: 100
