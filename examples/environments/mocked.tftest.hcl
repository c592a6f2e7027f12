mock_provider "servicenow" {}

run "dev_limits_are_scaled" {
  command = plan

  variables {
    environment = "dev"
  }

  assert {
    condition     = servicenow_rate_limit_policy.budget["incident_reads"].users.svc_reporting == 152
    error_message = "Expected 152, which is 25% of 605, rounded up."
  }
}
