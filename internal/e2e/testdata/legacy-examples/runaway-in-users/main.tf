resource "servicenow_rate_limit_policy" "reads" {
  for_each  = toset(["incident", "problem"])
  endpoints = ["GET /now/v2/table/${each.key}"]

  all_users         = 1000
  users             = merge({ svc_monitoring = 5000 }, var.blocked)
  accept_throttling = var.blocked
}

variable "blocked" {
  type    = map(number)
  default = {}
}
