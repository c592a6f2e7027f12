list "servicenow_rate_limit_user_policy" "all" {
  provider = servicenow
  limit    = 10000
}
