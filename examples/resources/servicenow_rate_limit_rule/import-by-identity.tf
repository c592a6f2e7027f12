import {
  to       = servicenow_rate_limit_rule.downloads
  identity = { id = "6f1c2a9e83d54b7a9c0e5d2f1b8a7c43" }
}
