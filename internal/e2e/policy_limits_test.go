package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// limitSet holds the limits on one endpoint, keyed by "all", "role:NAME" or "user:NAME".
type limitSet map[string]int

func (l limitSet) formatArguments() []string {
	var lines []string
	entries := map[string][]string{}
	for audience, limit := range l {
		if kind, name, hasName := strings.Cut(audience, ":"); hasName {
			entries[kind] = append(entries[kind], fmt.Sprintf("%q = %d", name, limit))
		} else {
			lines = append(lines, fmt.Sprint("all_users = ", limit))
		}
	}
	return append(
		lines,
		"roles = {"+strings.Join(entries["role"], ", ")+"}",
		"users = {"+strings.Join(entries["user"], ", ")+"}",
	)
}

// mergeOverride returns a copy of l with override merged over it.
func (l limitSet) mergeOverride(override limitSet) limitSet {
	merged := limitSet{}
	maps.Copy(merged, l)
	maps.Copy(merged, override)
	return merged
}

// String returns l in the format of [testEnv.formatLimits].
func (l limitSet) String() string {
	var limits []string
	for audience, limit := range l {
		limits = append(limits, fmt.Sprintf("%s=%d", audience, limit))
	}
	slices.Sort(limits)
	return strings.Join(limits, " ")
}

// addLimits adds a rule on the GET endpoint of table for each of limits.
func (env *testEnv) addLimits(table string, limits limitSet) {
	for _, audience := range slices.Sorted(maps.Keys(limits)) {
		rule := row{"name": table + " " + audience, "table": table, "requests": strconv.Itoa(limits[audience])}
		switch kind, name, _ := strings.Cut(audience, ":"); kind {
		case "role":
			rule["type"], rule["role"] = "Role", env.roleID(name)
		case "user":
			rule["type"], rule["user"] = "User", env.userID(name)
		}
		env.AddRule(rule)
	}
}
