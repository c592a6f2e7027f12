# terraform query -generate-config-out=rules.tf
list "servicenow_rate_limit_rule" "global" {
  provider = servicenow
  limit    = 10000 # the default is 100

  config {
    scope = "global"
  }
}
