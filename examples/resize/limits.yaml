"svc_monitoring":
  "GET /now/v2/table/incident": 5000
  "GET /now/v2/table/problem": 5000
"svc_reporting":
  "GET /now/v2/table/incident": 5000
