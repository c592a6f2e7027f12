import {
  to = servicenow_rate_limit_user_policy.monitoring
  id = "svc_monitoring"
}
