variable "default_limit" {
  type    = number
  default = 1000
}

variable "user_limits" {
  type    = map(number)
  default = { svc_monitoring = 5000 }
}

resource "servicenow_rate_limit_rule" "default" {
  name              = "Incident reads"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = var.default_limit
  apply_to          = "all_users"
}

resource "servicenow_rate_limit_rule" "user" {
  for_each = var.user_limits

  name              = "Incident reads by ${each.key}"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = each.value
  apply_to          = "single_user"
  user              = each.key
}
