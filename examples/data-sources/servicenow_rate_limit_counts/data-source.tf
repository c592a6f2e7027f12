data "servicenow_rate_limit_counts" "monitoring" {
  user  = "svc_monitoring"
  since = "6h"
}

output "monitoring_requests" {
  value = data.servicenow_rate_limit_counts.monitoring.total_requests
}
