resource "servicenow_rate_limit_user_policy" "integration" {
  for_each = yamldecode(file("${path.module}/limits.yaml"))

  user   = each.key
  limits = each.value
}
