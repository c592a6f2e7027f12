variable "limits_file" {
  type    = string
  default = "../limits.yaml"
}

provider "servicenow" {
  history = file("history.txt")
}

data "servicenow_rate_limit_callers" "quarter" {
  headroom = 0.5
}

locals {
  suggested_limits = {
    for caller in data.servicenow_rate_limit_callers.quarter.callers :
    "${caller.user} ${caller.endpoint}" => caller.suggested_limit
    if caller.endpoint != null && caller.suggested_limit != null
  }
}

# A limit with no recorded traffic keeps its current value.
output "limits" {
  value = yamlencode({
    for user, limits in yamldecode(file(var.limits_file)) : user => {
      for endpoint, limit in limits : endpoint => lookup(local.suggested_limits, "${user} ${endpoint}", limit)
    }
  })
}
