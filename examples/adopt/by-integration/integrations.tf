import {
  to = servicenow_rate_limit_user_policy.monitoring
  id = "svc_monitoring"
}

import {
  to = servicenow_rate_limit_user_policy.cmdb_sync
  id = "svc_cmdb_sync"
}
