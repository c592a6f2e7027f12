# The four rules that ServiceNow's documentation uses to explain precedence.

resource "servicenow_rate_limit_rule" "everyone" {
  name              = "Limit incidents"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = 100
  apply_to          = "all_users"
}

resource "servicenow_rate_limit_rule" "import_admins" {
  name              = "Limit incidents by import_admin"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = 500
  apply_to          = "users_with_role"
  role              = "import_admin"
}

# Somebody with both roles gets the lower of the two limits.
resource "servicenow_rate_limit_rule" "itil_role" {
  name              = "Limit incidents by itil"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = 100
  apply_to          = "users_with_role"
  role              = "itil"
}

# A user's own rule wins over all of the above.
resource "servicenow_rate_limit_rule" "itil_user" {
  name              = "Limit incidents by ITIL User"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = 200
  apply_to          = "single_user"
  user              = "itil"
}
