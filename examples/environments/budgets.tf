locals {
  text  = file("${path.module}/budgets.yaml")
  names = flatten(regexall("(?m)^([^\\s#][^:\\n]*):", local.text)) # yamldecode ignores a duplicate name

  # For each entry of budgets.yaml: the entry, followed by its overrides, without null values.
  parts = { for name, entry in yamldecode(local.text) : name => [
    for part in concat([entry], try(concat(entry.overrides), [])) : try({ for k, v in part : k => v if v != null }, {})
  ] }

  override_keys = { endpoints = "a list", all_users = "an integer", roles = "a map", users = "a map" }
  entry_keys = merge(local.override_keys, {
    overrides         = "a list", unmanaged_users = "a list", accept_throttling = "a map"
    min_evidence_days = "an integer", on_throttle = "a string", api = "a string"
  })

  errors = { for name, parts in local.parts : name => flatten([for i, part in parts : formatlist(
    "%s.%s", i == 0 ? name : "${name}.overrides[${i - 1}]",
    flatten([can(part.endpoints) ? [] : ["endpoints is missing"], [for k, v in part :
      !contains(keys(i == 0 ? local.entry_keys : local.override_keys), k) ? ["${k} is not a valid key"] :
      !{ "a list" = can(concat(v)), "a map" = can(keys(v)), "an integer" = can(parseint(tostring(v), 10)), "a string" = can(tostring(v)) }[local.entry_keys[k]] ?
      ["${k} must be ${local.entry_keys[k]}"] :
      try([for key in keys(v) : "${k}.${key} must be an integer" if v[key] != null && !can(parseint(tostring(v[key]), 10))], [])
    ]])
  )]) }
}
