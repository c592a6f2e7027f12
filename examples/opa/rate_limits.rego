# Denies a plan that increases a limit more than tenfold.
package rate_limits

max_factor := 10

deny contains message if {
	some resource in input.resource_changes
	before := limits(resource.type, resource.change.before)
	after := limits(resource.type, resource.change.after)
	some key in (object.keys(before) | object.keys(after))
	old_limit := get_limit(before, key)
	new_limit := get_limit(after, key)
	new_limit > max_factor * old_limit
	message := sprintf(
		"%s increases %s from %d to %d, more than %d times",
		[resource.address, key, old_limit, new_limit, max_factor],
	)
}

# Removing the limit for all users leaves them unlimited, which exceeds any factor.
deny contains message if {
	some resource in input.resource_changes
	some key, _ in limits(resource.type, resource.change.before)
	endswith(key, " all_users")
	not is_planned(key)
	message := sprintf("%s removes %s", [resource.address, key])
}

# A limit that is unknown until apply cannot be compared.
deny contains message if {
	some resource in input.resource_changes
	startswith(resource.type, "servicenow_rate_limit_")
	resource.change.before != null
	some attribute in ["effective_limits", "requests_per_hour"]
	walk(resource.change.after_unknown[attribute], [_, true])
	message := sprintf("%s has a limit that is unknown until apply", [resource.address])
}

# A user or role with no rule has the endpoint's limit for all users.
get_limit(limit_map, key) := limit if {
	limit := limit_map[key]
} else := limit_map[regex.replace(key, ` (user|role):.*`, " all_users")]

is_planned(key) if {
	some resource in input.resource_changes
	limits(resource.type, resource.change.after)[key]
}

# A policy has one entry in effective_limits for each of its rules, with its overrides applied.
limits(type, values) := values.effective_limits if startswith(type, "servicenow_rate_limit_")

limits("servicenow_rate_limit_rule", rule) := {key: rule.requests_per_hour} if {
	rule.active
	key := sprintf("%s %s", [rule.endpoint, rule.apply_to])
}
