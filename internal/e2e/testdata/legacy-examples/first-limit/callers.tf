data "servicenow_rate_limit_callers" "problem_reads" {
  endpoint = "GET /now/v2/table/problem"
  headroom = 0.5
}

output "suggested_limits" {
  value = { for c in data.servicenow_rate_limit_callers.problem_reads.callers : c.user => c.suggested_limit }
}
