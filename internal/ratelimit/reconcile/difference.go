package reconcile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Problem classifies a difference between actual and desired rules.
type Problem string

// Values of Problem, each with the write that resolves it.
const (
	Missing   Problem = "missing"   // create
	Altered   Problem = "altered"   // update
	Inactive  Problem = "inactive"  // update
	Duplicate Problem = "duplicate" // delete
	Extra     Problem = "extra"     // delete
)

// Difference is one rule that differs from its desired state. Each requires one write.
type Difference struct {
	Problem Problem
	Actual  *ratelimit.Rule // nil when missing
	Desired *ratelimit.Rule // nil when duplicate or extra
}

// Rule returns d.Actual, or d.Desired if the rule is missing.
func (d Difference) Rule() *ratelimit.Rule { return cmp.Or(d.Actual, d.Desired) }

// isRenameOnly reports whether d only adds a marker to the name of the rule.
func (d Difference) isRenameOnly() bool {
	return d.Problem == Altered && d.Actual.IsEquivalent(*d.Desired) && !d.Actual.IsNonCanonical
}

// DiffRules returns the differences between the actual and desired rules of one endpoint. It matches rules by audience,
// not by name or sys_id.
func DiffRules(actual, desired []ratelimit.Rule) []Difference {
	unmatched := make(map[ratelimit.Audience][]*ratelimit.Rule, len(actual))
	for i := range actual {
		key := actual[i].Audience.Key()
		unmatched[key] = append(unmatched[key], &actual[i])
	}

	var differences []Difference
	for i := range desired {
		key := desired[i].Audience.Key()
		differences = append(differences, diffAudience(unmatched[key], &desired[i])...)
		delete(unmatched, key)
	}
	for _, rules := range unmatched {
		for _, rule := range rules {
			differences = append(differences, Difference{Problem: Extra, Actual: rule})
		}
	}
	slices.SortFunc(differences, func(a, b Difference) int {
		return cmp.Or(
			CompareAudiences(a.Rule().Audience, b.Rule().Audience),
			ratelimit.CompareRules(*a.Rule(), *b.Rule()),
		)
	})
	return differences
}

// diffAudience keeps the rule in actual that is closest to desired, and marks the others as duplicates.
func diffAudience(actual []*ratelimit.Rule, desired *ratelimit.Rule) []Difference {
	if len(actual) == 0 {
		return []Difference{{Problem: Missing, Desired: desired}}
	}
	distance := func(rule *ratelimit.Rule) int {
		switch {
		case !rule.Active:
			return 3
		case !strings.HasPrefix(rule.Name, desired.Name):
			return 2
		case rule.Limit != desired.Limit, rule.IsNonCanonical:
			return 1
		}
		return 0
	}
	slices.SortFunc(actual, func(a, b *ratelimit.Rule) int {
		return cmp.Or(distance(a)-distance(b), ratelimit.ComparePrecedence(a, b))
	})

	var differences []Difference
	switch kept := actual[0]; {
	case !kept.Active:
		differences = append(differences, Difference{Problem: Inactive, Actual: kept, Desired: desired})
	case distance(kept) > 0:
		differences = append(differences, Difference{Problem: Altered, Actual: kept, Desired: desired})
	}
	for _, duplicate := range actual[1:] {
		differences = append(differences, Difference{Problem: Duplicate, Actual: duplicate})
	}
	return differences
}

// The phases of an endpoint's writes, in order.
const (
	writeUserRules = iota
	writeRoleRules
	deleteAllUsersRules // first, because the instance rejects a second all-users rule
	writeAllUsersRule
	deleteRoleRules
	deleteUserRules
	phaseCount
)

// OrderWrites groups one endpoint's differences into phases that must run in sequence. The writes within a phase may
// run in any order. No user's effective limit then drops below the lower of their old and new limits.
func OrderWrites(differences []Difference) [][]Difference {
	phases := make([][]Difference, phaseCount)
	for _, difference := range differences {
		phase := difference.getPhase()
		phases[phase] = append(phases[phase], difference)
	}
	return slices.DeleteFunc(phases, func(phase []Difference) bool { return len(phase) == 0 })
}

func (d Difference) getPhase() int {
	write, remove := writeUserRules, deleteUserRules
	switch d.Rule().Audience.Kind {
	case ratelimit.UsersWithRole:
		write, remove = writeRoleRules, deleteRoleRules
	case ratelimit.AllUsers:
		write, remove = writeAllUsersRule, deleteAllUsersRules
	}
	if d.Desired == nil {
		return remove
	}
	return write
}
