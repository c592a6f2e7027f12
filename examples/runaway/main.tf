locals {
  endpoints = { for table in ["incident", "problem"] : table => ["GET /now/v2/table/${table}"] }
}

resource "servicenow_rate_limit_policy" "reads" {
  for_each  = local.endpoints
  endpoints = each.value

  all_users = 1000
  users     = { svc_monitoring = 5000 }

  overrides = [
    { endpoints = each.value, users = { svc_reporting = 4900 } },
    { endpoints = each.value, users = var.blocked }, # the last entry wins, so keep this one last
  ]
  accept_throttling = var.blocked
}

variable "blocked" {
  type    = map(number)
  default = {}
}
