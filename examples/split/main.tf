resource "servicenow_rate_limit_policy" "reads" {
  for_each  = { incidents = "incident", problems = "problem" } # was: itsm, with both
  endpoints = ["GET /now/v2/table/${each.value}"]
  all_users = 1000
}

moved {
  from = servicenow_rate_limit_policy.reads["itsm"]
  to   = servicenow_rate_limit_policy.spare
}

removed {
  from = servicenow_rate_limit_policy.spare

  lifecycle {
    destroy = false
  }
}

import {
  for_each = { incidents = "incident", problems = "problem" }
  to       = servicenow_rate_limit_policy.reads[each.key]
  id       = "GET /now/v2/table/${each.value}"
}
