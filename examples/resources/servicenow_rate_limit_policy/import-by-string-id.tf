import {
  to = servicenow_rate_limit_policy.incident
  id = "GET /now/table/incident,GET /now/v2/table/incident"
}
