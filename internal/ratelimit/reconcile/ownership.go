package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Ownership determines which of one endpoint's rules a policy owns, before and after a change.
type Ownership struct {
	applied, planned scope
	partialApply     PartialApply
	// reassigned is the set of audience keys that a configuration key has newly come to mean.
	reassigned map[ratelimit.Audience]bool
}

// scope is the set of rules that one version of a policy owns on one endpoint.
type scope struct {
	hasEndpoint, isUserPolicy bool
	unmanaged                 UnmanagedUsers
	// rules holds the desired rules, and limits indexes them.
	rules  []ratelimit.Rule
	limits func() ratelimit.Limits
}

func newScope(policy Policy, endpoint ratelimit.Endpoint, rules []ratelimit.Rule) scope {
	return scope{
		hasEndpoint:  policy.HasEndpoint(endpoint),
		isUserPolicy: policy.IsUserPolicy(),
		unmanaged:    policy.Unmanaged,
		rules:        rules,
		limits:       sync.OnceValue(func() ratelimit.Limits { return ratelimit.NewLimits(rules) }),
	}
}

// ownsImplicitly reports whether s owns rule even without a limit for its audience.
func (s scope) ownsImplicitly(rule ratelimit.Rule) bool {
	if !s.hasEndpoint || s.isUserPolicy {
		return false
	}
	return rule.Audience.Kind != ratelimit.SingleUser ||
		(!s.unmanaged.mayMatch(rule.Audience.Principal) && !HasMarker(rule))
}

// hasLimitFor reports whether s has a limit for the audience of rule.
func (s scope) hasLimitFor(rule ratelimit.Rule) bool {
	return len(s.rules) > 0 && s.limits().Has(rule.Audience)
}

// OwnershipOf returns the ownership of the rules on endpoint.
func (c PolicyChange) OwnershipOf(endpoint ratelimit.Endpoint) Ownership {
	o := Ownership{partialApply: c.PartialApply[endpoint.Canonical]}
	var applied []ratelimit.Rule
	if !o.partialApply.IsAdded {
		applied = c.Applied.RulesOn(endpoint)
		o.reassigned = c.restorePreviousAudiences(endpoint, applied)
	}
	o.applied, o.planned = newScope(
		c.Applied,
		endpoint,
		applied,
	), newScope(
		c.Planned,
		endpoint,
		c.Planned.RulesOn(endpoint),
	)
	return o
}

// restorePreviousAudiences sets each of applied whose key was reassigned to the audience that it was written for,
// and returns the keys of the audiences that it replaced. If the previous audience has no rule and the new one is
// managed in any case, as after a clone, the rule is left as it is.
func (c PolicyChange) restorePreviousAudiences(
	endpoint ratelimit.Endpoint, applied []ratelimit.Rule,
) map[ratelimit.Audience]bool {
	if len(c.PreviousAudiences) == 0 {
		return nil
	}
	hasRule, reassigned := map[ratelimit.Audience]bool{}, map[ratelimit.Audience]bool{}
	for _, rule := range c.Actual[endpoint.Canonical] {
		hasRule[rule.Audience.Key()] = true
	}
	for i, rule := range applied {
		previous, isReassigned := c.PreviousAudiences[rule.Audience.Key()]
		isUnmanaged := rule.Audience.Kind == ratelimit.SingleUser &&
			c.Applied.Unmanaged.mayMatch(rule.Audience.Principal)
		if isReassigned && (hasRule[previous.Key()] || isUnmanaged) {
			reassigned[rule.Audience.Key()], applied[i].Audience = true, previous
		}
	}
	return reassigned
}

// HasUnmanagedUsers reports whether the policy has unmanaged users before or after the change.
func (o Ownership) HasUnmanagedUsers() bool {
	return !o.applied.unmanaged.IsEmpty() || !o.planned.unmanaged.IsEmpty() || !o.partialApply.Unmanaged.IsEmpty()
}

// wasInScope reports whether the applied policy owned rule.
func (o Ownership) wasInScope(rule ratelimit.Rule) bool {
	wasExcluded := rule.Audience.Kind == ratelimit.SingleUser &&
		o.partialApply.Unmanaged.mayMatch(rule.Audience.Principal)
	return (o.applied.ownsImplicitly(rule) && !wasExcluded) || o.wasConfigured(rule)
}

func (o Ownership) wasConfigured(rule ratelimit.Rule) bool {
	return o.partialApply.HasWritten(rule) || o.applied.hasLimitFor(rule)
}

// WasManaged reports whether the change may overwrite rule without adopting it.
func (o Ownership) WasManaged(rule ratelimit.Rule) bool {
	if o.reassigned[rule.Audience.Key()] && o.planned.hasLimitFor(rule) {
		return o.wasConfigured(rule)
	}
	return o.wasInScope(rule)
}

// IsManaged reports whether rule is in the scope of the change. Of the rules that the change releases, it may
// delete only those that it applied.
func (o Ownership) IsManaged(rule ratelimit.Rule) bool {
	if o.planned.ownsImplicitly(rule) || o.planned.hasLimitFor(rule) {
		return true
	}
	if o.isTransferred(rule) || o.belongsToUserPolicy(rule) {
		return false
	}
	return o.wasConfigured(rule) || (!o.planned.hasEndpoint && o.wasInScope(rule))
}

// isTransferred reports whether the change adds an entry to unmanaged_users for the user of rule.
func (o Ownership) isTransferred(rule ratelimit.Rule) bool {
	if rule.Audience.Kind != ratelimit.SingleUser || o.planned.unmanaged.IsEmpty() {
		return false
	}
	user := rule.Audience.Principal
	if configured := o.applied.limits().RuleFor(rule.Audience); configured != nil {
		user.Name = cmp.Or(user.Name, configured.Audience.Name)
	}
	return o.planned.unmanaged.mayMatchAddedEntry(user, o.applied.unmanaged)
}

// belongsToUserPolicy reports whether rule is marked, and the change is to an endpoint policy.
func (o Ownership) belongsToUserPolicy(rule ratelimit.Rule) bool {
	return !o.applied.isUserPolicy && !o.planned.isUserPolicy && HasMarker(rule)
}

// isReleased reports whether the change releases the endpoint or, for a user policy, the user of rule.
func (o Ownership) isReleased(rule ratelimit.Rule) bool {
	return !o.planned.hasEndpoint || (o.planned.isUserPolicy && !o.planned.hasLimitFor(rule))
}

// findApplied returns the sys_ids of the rules in actual that are exactly as the policy wrote them. Of identical
// rules it returns the oldest, and any copy with the same name that a repeated insert left.
func (o Ownership) findApplied(actual []ratelimit.Rule) map[string]bool {
	oldestFirst := slices.SortedStableFunc(slices.Values(actual), func(a, b ratelimit.Rule) int {
		return a.Audit.CreatedAt.Compare(b.Audit.CreatedAt)
	})
	isApplied, nameByAudience := map[string]bool{}, map[ratelimit.Audience]string{}
	isSuperseded := maps.Collect(maps.All(o.partialApply.Deleted)) // by a failed apply
	for _, rule := range actual {
		if o.partialApply.HasWritten(rule) {
			isSuperseded[rule.Audience.Key()] = true
		}
	}
	for _, rule := range oldestFirst {
		desired := o.applied.limits().RuleFor(rule.Audience)
		if desired != nil && desired.IsEquivalent(rule) && !isSuperseded[rule.Audience.Key()] {
			if _, exists := nameByAudience[rule.Audience.Key()]; !exists {
				nameByAudience[rule.Audience.Key()] = rule.Name
			}
			isApplied[rule.ID] = nameByAudience[rule.Audience.Key()] == rule.Name
		}
		isApplied[rule.ID] = isApplied[rule.ID] || o.partialApply.HasWritten(rule)
	}
	return isApplied
}
