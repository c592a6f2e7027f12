package review

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// combinedChanges holds the changes of one plan that can interact: a user policy that deletes a user's rule, and
// an endpoint policy that changes the limit which that user falls back to. Any other rule of a user policy takes
// precedence over everything that an endpoint policy writes.
type combinedChanges struct {
	mu sync.Mutex
	// Both maps are keyed by canonical endpoint.
	endpointPolicies map[string]*policyReport
	userPolicies     map[string][]*policyReport
}

// policyPair is an endpoint policy and a user policy that both write on endpoint.
type policyPair struct {
	endpoint                   string
	endpointPolicy, userPolicy *policyReport
}

// add records r, and returns its pairs with the policies that were recorded before.
func (c *combinedChanges) add(r *policyReport) []policyPair {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endpointPolicies == nil {
		c.endpointPolicies, c.userPolicies = map[string]*policyReport{}, map[string][]*policyReport{}
	}
	isDelete := func(write reconcile.Difference) bool { return write.Problem == reconcile.Extra }
	var pairs []policyPair
	for endpoint, change := range r.endpointChanges {
		switch {
		case !r.change.IsUserPolicy():
			c.endpointPolicies[endpoint] = r
			for _, other := range c.userPolicies[endpoint] {
				pairs = append(pairs, policyPair{endpoint, r, other})
			}
		case slices.ContainsFunc(change.Writes, isDelete):
			c.userPolicies[endpoint] = append(c.userPolicies[endpoint], r)
			if other := c.endpointPolicies[endpoint]; other != nil {
				pairs = append(pairs, policyPair{endpoint, other, r})
			}
		}
	}
	return pairs
}

// newLimitChange returns the effect of both changes on the users whose rule the user policy deletes.
func (p policyPair) newLimitChange() *limitChange {
	shared, own := p.endpointPolicy.endpointChanges[p.endpoint], p.userPolicy.endpointChanges[p.endpoint]
	var users ratelimit.AffectedUsers
	isDeleted := map[string]bool{}
	for _, write := range own.Writes {
		if write.Problem == reconcile.Extra {
			users.Add(write.Actual.Audience)
			isDeleted[write.Actual.ID] = true
		}
	}
	after := slices.DeleteFunc(shared.PlannedRules(), func(rule ratelimit.Rule) bool {
		return isDeleted[rule.ID] ||
			(rule.Audience.Kind == ratelimit.SingleUser && !users.Includes(rule.Audience.Principal))
	})
	change := newLimitChange(own.Endpoint, own.Actual, after, true)
	change.reduced = change.reduced.Intersect(users)
	return change
}

// allows reports whether r's own gate would let impact pass.
func (r *policyReport) allows(impact userImpact) bool {
	return r.gate.WarnOnly || r.acceptances.isAccepted(impact.peak.User, impact.newLimit())
}

// CheckCombined records change, and returns an error if it throttles a user together with an earlier change in the
// same plan. Terraform applies the two in either order, so both must accept the throttling. It must be called once
// for each change.
func (r *Reviewer) CheckCombined(
	ctx context.Context,
	change reconcile.PolicyChange,
	gate GateConfig,
) ([]Finding, Verdict) {
	report := r.newPolicyReport(change, gate)
	var changes []*limitChange
	pairs := map[*limitChange]policyPair{}
	for _, pair := range r.combined.add(report) {
		if c := pair.newLimitChange(); c.isReduction() &&
			(!pair.endpointPolicy.gate.WarnOnly || !pair.userPolicy.gate.WarnOnly) {
			changes, pairs[c] = append(changes, c), pair
		}
	}
	if len(changes) == 0 {
		return nil, Verdict{}
	}

	throttled, err := r.findCombinedThrottled(ctx, changes, pairs)
	if err != nil {
		return []Finding{{
			Summary: "Unable to determine which users a policy and a user policy would throttle together",
			Cause:   err,
			Detail:  "Apply the two changes one at a time.",
			IsError: true,
		}}, Verdict{Outcome: Failed, IsReduction: true}
	}
	if len(throttled) == 0 {
		return nil, Verdict{}
	}
	table := newImpactTable(throttled, maxTableRows, newLabeler(throttled))
	return []Finding{{
		Summary: fmt.Sprintf("%s and another change in this plan would together throttle %s",
			report.subject, textfmt.Pluralize(countUsers(throttled), "user")),
		Detail: JoinParagraphs(
			"A user policy deletes these users' own rules, and a policy changes the limit that they fall back to. "+
				"Together they reduce the limit to below the recorded peak, in requests per hour:",
			table.String(),
			"Keep the endpoint in the user policy or, if the throttling is intended, set accept_throttling in both.",
		),
		IsError: true,
	}}, Verdict{Outcome: Failed, IsReduction: true, ThrottledCount: countUsers(throttled), Rows: table.rows}
}

// findCombinedThrottled returns the users whom changes throttle, unless both policies of the pair allow it.
func (r *Reviewer) findCombinedThrottled(
	ctx context.Context, changes []*limitChange, pairs map[*limitChange]policyPair,
) ([]userImpact, error) {
	sources, err := readEvidence(ctx, r.instance, changes)
	if err != nil {
		return nil, err
	}
	sources.erased = usage.Demand{}
	isLoaded := map[*policyReport]bool{}
	for _, pair := range pairs {
		for _, report := range []*policyReport{pair.endpointPolicy, pair.userPolicy} {
			if isLoaded[report] || report.gate.LoadErasedDemand == nil {
				continue
			}
			erased, err := report.gate.LoadErasedDemand()
			if err != nil {
				return nil, err
			}
			sources.erased.Merge(erased)
			isLoaded[report] = true
		}
	}
	analysis, err := analyzeImpact(ctx, r.instance, changes, sources)
	return slices.DeleteFunc(analysis.throttled, func(impact userImpact) bool {
		return pairs[impact.change].endpointPolicy.allows(impact) && pairs[impact.change].userPolicy.allows(impact)
	}), err
}
