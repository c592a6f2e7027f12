list "servicenow_rate_limit_policy" "global" {
  provider = servicenow
  limit    = 1000 # the default is 100

  config {
    scope = "global"
  }
}
