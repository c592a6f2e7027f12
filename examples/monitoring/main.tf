# These are postconditions because a failed check block would still exit 0.
data "servicenow_rate_limit_violations" "recent" {
  since = "1h"
  limit = 0

  lifecycle {
    postcondition {
      condition     = self.total == 0
      error_message = "Requests were rejected in the last hour: ${jsonencode(self.by_user)}"
    }
  }
}

data "servicenow_rate_limit_usage" "recent" {
  since = "1h"

  lifecycle {
    postcondition {
      condition = alltrue([for rule in self.rules : coalesce(rule.utilization, 0) <= 0.8])
      error_message = join("\n", [
        for rule in self.rules :
        "${rule.rule_name}: ${rule.peak_user} used ${rule.peak_requests} of ${rule.requests_per_hour}"
        if coalesce(rule.utilization, 0) > 0.8
      ])
    }
  }
}
