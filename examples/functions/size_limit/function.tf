# One poller every 5 seconds (720), its probe (1) and a million rows in pages of 5,000 (200)
# make 921 requests. With 20% headroom, the limit is 1106.
resource "servicenow_rate_limit_policy" "incident_reads" {
  endpoints = ["GET /now/v2/table/incident"]
  users     = { svc_monitoring = provider::servicenow::size_limit(1, "5s", 1000000, 5000, 0.2) }
}
