resource "servicenow_rate_limit_policy" "reads" {
  endpoints = formatlist("GET /now/v2/table/%s", ["problem", "change_request", "cmdb_ci"])
  all_users = 2147483647

  overrides = [
    { endpoints = ["GET /now/v2/table/problem"], all_users = 100, users = { svc_reporting = 450 } },
  ]

  min_evidence_days = 7
}
