data "servicenow_access" "this" {}

output "ready" {
  value = data.servicenow_access.this.ready
}
