resource "servicenow_rate_limit_policy" "reads" {
  endpoints = formatlist("GET /now/v2/table/%s", ["incident", "problem", "change_request"])
  all_users = 2147483647
}
