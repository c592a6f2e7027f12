# Each limit is a rule on each of 18 endpoints, with its own count for each user.
resource "servicenow_rate_limit_policy" "incident" {
  endpoints = provider::servicenow::table_endpoints("incident", "all")

  all_users = 1000
  roles     = { itil = 2000 }
  users     = { svc_monitoring = 5000 }

  overrides = [
    { endpoints = provider::servicenow::table_endpoints("incident", "write"), all_users = 100 },
  ]

  unmanaged_users = ["svc_hr_*"]
}

# A policy with no limits reports every rule on its endpoints as drift, and deletes it.
resource "servicenow_rate_limit_policy" "uploads" {
  endpoints = ["POST /now/attachment/file"]
}
