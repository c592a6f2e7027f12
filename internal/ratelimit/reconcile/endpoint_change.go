package reconcile

import (
	"iter"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// EndpointChange is the part of a [PolicyChange] on one endpoint.
type EndpointChange struct {
	Endpoint ratelimit.Endpoint
	Actual   []ratelimit.Rule
	// Managed is the actual rules that the change may write, and Unmanaged is the others.
	Managed, Unmanaged []ratelimit.Rule
	// Abandoned is the unmanaged rules that the policy owned and did not apply, on an endpoint that it releases.
	Abandoned []ratelimit.Rule
	Desired   []ratelimit.Rule
	// Writes turns Managed into Desired.
	Writes []Difference

	ownership Ownership
	isImport  bool
}

// On returns the part of c on endpoint.
func (c PolicyChange) On(endpoint ratelimit.Endpoint) EndpointChange {
	ownership := c.OwnershipOf(endpoint)
	change := EndpointChange{
		Endpoint: endpoint, Actual: c.Actual[endpoint.Canonical], Desired: ownership.planned.rules,
		ownership: ownership, isImport: c.IsImport,
	}
	applied := sync.OnceValue(func() map[string]bool { return ownership.findApplied(change.Actual) })
	for _, rule := range change.Actual {
		switch {
		case !ownership.IsManaged(rule):
			change.Unmanaged = append(change.Unmanaged, rule)
		case ownership.isReleased(rule) && (c.IsImport || !applied()[rule.ID]): // an import has applied nothing
			change.Unmanaged, change.Abandoned = append(change.Unmanaged, rule), append(change.Abandoned, rule)
		default:
			change.Managed = append(change.Managed, rule)
		}
	}
	change.Writes = DiffRules(change.Managed, change.Desired)
	return change
}

// All yields the part of c on each of its endpoints, in order.
func (c PolicyChange) All() iter.Seq[EndpointChange] {
	return func(yield func(EndpointChange) bool) {
		for _, endpoint := range c.Endpoints() {
			if !yield(c.On(endpoint)) {
				return
			}
		}
	}
}

// PlannedRules returns every rule that the endpoint has after the change.
func (c EndpointChange) PlannedRules() []ratelimit.Rule { return slices.Concat(c.Desired, c.Unmanaged) }

// AppliedRules returns the rules that the endpoint would have without drift: those of the last successful apply,
// the writes of later failed ones, and the rules that the policy did not own. For an import it returns the planned
// rules.
func (c EndpointChange) AppliedRules() []ratelimit.Rule {
	if c.isImport {
		return c.PlannedRules()
	}
	var rules []ratelimit.Rule
	partial, isRewritten := c.ownership.partialApply, map[ratelimit.Audience]bool{}
	for _, rule := range c.Actual {
		if partial.HasWritten(rule) {
			isRewritten[rule.Audience.Key()] = true
		} else if c.ownership.WasManaged(rule) {
			continue
		}
		rules = append(rules, rule)
	}
	for _, rule := range c.ownership.applied.rules {
		if key := rule.Audience.Key(); !isRewritten[key] && !partial.Deleted[key] {
			rules = append(rules, rule)
		}
	}
	return rules
}

// AdoptedRules returns the managed rules that the policy did not own before the change.
func (c EndpointChange) AdoptedRules() []ratelimit.Rule {
	return slices.DeleteFunc(slices.Clone(c.Managed), c.ownership.WasManaged)
}
