import {
  to       = servicenow_rate_limit_user_policy.hr_feed
  identity = { user = "svc_hr_feed" }
}
