data "servicenow_rate_limit_callers" "recent" {
  since = "1h"
}

locals {
  # Callers under a deleted rule have no endpoint or limit.
  callers = [for caller in data.servicenow_rate_limit_callers.recent.callers : caller if caller.requests_per_hour != null]

  # A label value must escape backslashes, double quotes and newlines.
  labels = [for caller in local.callers : join(",", [
    for name in ["user", "endpoint"] :
    format("%s=\"%s\"", name, replace(replace(caller[name], "/[\\\\\"]/", "\\$0"), "\n", "\\n"))
  ])]

  metrics = {
    current_requests  = "Requests counted in the current clock hour."
    requests_per_hour = "The limit of the rule that counted them."
    violations        = "Requests rejected with 429 in the last 60 minutes."
  }
}

output "metrics" {
  value = join("", flatten([for name, help in local.metrics : [
    "# HELP servicenow_rate_limit_${name} ${help}\n",
    "# TYPE servicenow_rate_limit_${name} gauge\n",
    [for index, caller in local.callers : "servicenow_rate_limit_${name}{${local.labels[index]}} ${caller[name]}\n"],
  ]]))
}
