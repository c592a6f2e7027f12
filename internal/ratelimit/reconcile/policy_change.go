package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// PolicyChange is a transition from an applied policy to a planned one, together with the actual rules.
type PolicyChange struct {
	// Applied is zero for a create, and Planned for a destroy. The keys of both are resolved as of now.
	Applied, Planned Policy
	// PreviousAudiences maps the key of an audience in Applied to the different audience that the same configuration
	// key meant when it was applied.
	PreviousAudiences map[ratelimit.Audience]ratelimit.Audience
	// Actual has every rule on the endpoints of both policies.
	Actual RulesByEndpoint
	// DriftAtPlan is the drift that the plan's refresh found.
	DriftAtPlan []Drift
	// PartialApply is keyed by canonical endpoint.
	PartialApply map[string]PartialApply

	IsCreate, IsDestroy bool
	// IsImport means that Applied was inferred from the instance by an import in the same plan.
	IsImport bool
}

// IsUserPolicy reports whether c is a change to a user policy.
func (c PolicyChange) IsUserPolicy() bool {
	return c.Applied.IsUserPolicy() || c.Planned.IsUserPolicy()
}

// User returns the planned user of a user policy or, for a destroy, the applied one.
func (c PolicyChange) User() ratelimit.Audience { return cmp.Or(c.Planned.User, c.Applied.User) }

// Endpoints returns the endpoints of both policies, sorted.
func (c PolicyChange) Endpoints() []ratelimit.Endpoint {
	return SortEndpoints(slices.Concat(c.Applied.Endpoints, c.Planned.Endpoints))
}

// AddedEndpoints returns the planned endpoints that were not applied.
func (c PolicyChange) AddedEndpoints() []ratelimit.Endpoint {
	return slices.DeleteFunc(slices.Clone(c.Planned.Endpoints), c.Applied.HasEndpoint)
}

// WithoutEndpoints returns c without the endpoints for which isExcluded returns true.
func (c PolicyChange) WithoutEndpoints(isExcluded func(ratelimit.Endpoint) bool) PolicyChange {
	c.Applied.Endpoints = slices.DeleteFunc(slices.Clone(c.Applied.Endpoints), isExcluded)
	c.Planned.Endpoints = slices.DeleteFunc(slices.Clone(c.Planned.Endpoints), isExcluded)
	return c
}

// AdoptedRules returns the existing rules that the policy starts to own with this change.
func (c PolicyChange) AdoptedRules() []ratelimit.Rule {
	var rules []ratelimit.Rule
	for _, endpoint := range c.Planned.Endpoints {
		rules = append(rules, c.On(endpoint).AdoptedRules()...)
	}
	return rules
}

// UnverifiableRules returns the rules that are unmanaged only because their user's name is empty or unreadable.
func (c PolicyChange) UnverifiableRules() []ratelimit.Rule {
	var rules []ratelimit.Rule
	for _, endpoint := range c.Planned.Endpoints {
		ownership := sync.OnceValue(func() Ownership { return c.OwnershipOf(endpoint) })
		for _, rule := range c.Actual[endpoint.Canonical] {
			if c.Planned.Unmanaged.IsUnverifiable(rule.Audience.Principal) && !ownership().IsManaged(rule) {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// Validate returns a [*MarkedRuleError] if c would write a user policy's rule, an [*AdoptionError] if it would
// change a rule that it adopts, or a [*ZeroLimitError] if it would write a limit of 0.
func (c PolicyChange) Validate() error {
	var marked, unadoptable, zero []ratelimit.Rule
	for _, endpoint := range c.Planned.Endpoints {
		change := c.On(endpoint)
		for _, write := range change.Writes {
			switch {
			case write.isRenameOnly():
			case write.Actual != nil && change.ownership.belongsToUserPolicy(*write.Actual):
				marked = append(marked, *write.Actual)
			case write.Actual != nil && !change.ownership.WasManaged(*write.Actual):
				unadoptable = append(unadoptable, *write.Actual)
			case write.Desired != nil && write.Desired.Limit == 0:
				zero = append(zero, *write.Desired)
			}
		}
	}
	switch {
	case len(marked) > 0:
		return &MarkedRuleError{Rules: marked}
	case len(unadoptable) > 0:
		return &AdoptionError{Rules: unadoptable, ImportID: c.formatImportID(), IsUserPolicy: c.IsUserPolicy()}
	case len(zero) > 0:
		return &ZeroLimitError{Rule: zero[0]}
	}
	return nil
}

// formatImportID returns the ID that imports a new policy, or "" if the policy is already in state.
func (c PolicyChange) formatImportID() string {
	switch {
	case !c.IsCreate:
		return ""
	case c.IsUserPolicy():
		return ratelimit.LabelOf(c.Planned.User.Principal)
	}
	return strings.Join(ratelimit.CanonicalStrings(c.Planned.Endpoints), ",")
}

// AdoptionError reports rules that a policy would adopt, and that differ from its configuration.
type AdoptionError struct {
	Rules []ratelimit.Rule
	// ImportID is empty if the policy is already in state.
	ImportID     string
	IsUserPolicy bool
}

func (*AdoptionError) Error() string {
	return "a policy adopts only rules that match its configuration exactly, and these do not"
}

// ZeroLimitError reports a limit of 0 that the change would write.
type ZeroLimitError struct{ Rule ratelimit.Rule }

func (e *ZeroLimitError) Error() string {
	return fmt.Sprintf("the policy would write a limit of 0 for %s on %s, which a default ServiceNow business rule "+
		"rejects", e.Rule.Audience, e.Rule.Endpoint.Canonical)
}
