resource "servicenow_rate_limit_policy" "problem_reads" {
  endpoints = ["GET /now/v2/table/problem"]
  all_users = 100
  users     = { svc_reporting = 450 }
}
