import {
  to = servicenow_rate_limit_policy.service_desk
  id = "GET /now/v2/table/incident,GET /now/v2/table/problem,GET /now/v2/table/change_request"
}

import {
  to = servicenow_rate_limit_policy.cmdb
  id = "GET /now/v2/table/cmdb_ci"
}
