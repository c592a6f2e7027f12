import {
  to       = servicenow_rate_limit_policy.uploads
  identity = { endpoints = ["POST /now/attachment/file"] }
}
