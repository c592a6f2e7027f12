data "servicenow_rate_limit_rule" "incidents" {
  name = "Limit incidents"
}

# terraform apply -invoke=action.servicenow_rate_limit_reset.incidents
action "servicenow_rate_limit_reset" "incidents" {
  config {
    rule_id = data.servicenow_rate_limit_rule.incidents.id
  }
}
