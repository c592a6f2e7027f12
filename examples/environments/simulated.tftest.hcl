variables {
  environment = "production"
}

run "apply_succeeds" {}

run "drift_is_empty" {
  command = plan

  plan_options {
    mode = refresh-only
  }

  assert {
    condition     = alltrue([for policy in servicenow_rate_limit_policy.budget : length(policy.drift) == 0])
    error_message = "The instance differs from the policies."
  }
}
