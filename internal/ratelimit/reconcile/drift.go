package reconcile

import (
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// maxMissingAudiences is the number of audiences that an entry for missing rules lists.
const maxMissingAudiences = 5

// Drift is one difference between the actual rules and the applied policy. The missing rules of an endpoint share
// one entry, which has only the first three fields.
type Drift struct {
	Problem  Problem
	Endpoint string
	Audience string

	Limit                int64
	RuleID, Name         string
	UpdatedBy, UpdatedAt string
}

// DriftOn returns the drift on endpoint. It does not depend on c.Planned.
func (c PolicyChange) DriftOn(endpoint ratelimit.Endpoint) []Drift {
	var (
		drift   []Drift
		missing []ratelimit.Audience
	)
	for _, difference := range c.diffAgainstApplied(endpoint) {
		if difference.Problem == Missing {
			missing = append(missing, difference.Desired.Audience)
		} else {
			drift = append(drift, newDrift(difference))
		}
	}
	if len(missing) > 0 {
		audiences := textfmt.FormatInlineList(missing, maxMissingAudiences, ratelimit.Audience.String)
		drift = append(drift, Drift{Problem: Missing, Endpoint: endpoint.Canonical, Audience: audiences})
	}
	return drift
}

func (c PolicyChange) diffAgainstApplied(endpoint ratelimit.Endpoint) []Difference {
	return DiffRules(c.listOwnedRules(endpoint), c.Applied.RulesOn(endpoint))
}

// listOwnedRules returns the actual rules on endpoint that the applied policy owns, or that its keys now refer to.
func (c PolicyChange) listOwnedRules(endpoint ratelimit.Endpoint) []ratelimit.Rule {
	c.Planned = Policy{}
	ownership := c.OwnershipOf(endpoint)
	return slices.DeleteFunc(slices.Clone(c.Actual[endpoint.Canonical]), func(rule ratelimit.Rule) bool {
		return !ownership.wasInScope(rule) && !ownership.reassigned[rule.Audience.Key()]
	})
}

func newDrift(difference Difference) Drift {
	rule := difference.Actual
	drift := Drift{
		Problem:   difference.Problem,
		Endpoint:  rule.Endpoint.Canonical,
		Audience:  rule.Audience.String(),
		Limit:     rule.Limit,
		RuleID:    rule.ID,
		Name:      rule.Name,
		UpdatedBy: rule.Audit.UpdatedBy,
	}
	if !rule.Active { // an inactive extra rule must not look like an enforced one
		drift.Problem = Inactive
	}
	if !rule.Audit.UpdatedAt.IsZero() {
		drift.UpdatedAt = textfmt.FormatTime(rule.Audit.UpdatedAt)
	}
	return drift
}
