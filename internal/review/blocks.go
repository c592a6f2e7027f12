package review

import (
	"context"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// blockCandidate is an endpoint on which a change can increase an effective limit that is below the applied one.
type blockCandidate struct {
	*limitChange
	applied, desired ratelimit.Limits
	// users is those whose limit can be both below the applied one and increased.
	users ratelimit.AffectedUsers
}

func newBlockCandidate(change *limitChange, applied, desired []ratelimit.Rule) blockCandidate {
	c := blockCandidate{
		limitChange: change,
		applied:     ratelimit.NewLimits(applied),
		desired:     ratelimit.NewLimits(desired),
	}
	c.users = ratelimit.FindReduced(c.applied, c.before).Intersect(ratelimit.FindReduced(c.after, c.before))
	return c
}

// setsNewLimit reports whether the change sets a limit for audience that differs from the applied one.
func (c blockCandidate) setsNewLimit(audience ratelimit.Audience) bool {
	applied, desired := c.applied.RuleFor(audience), c.desired.RuleFor(audience)
	return desired != nil && (applied == nil || applied.Limit != desired.Limit)
}

func (c blockCandidate) setsNewUserLimit(user ratelimit.Principal) bool {
	return c.setsNewLimit(ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: user})
}

// canFail reports whether the change can end a block without setting a new limit for the blocked user.
func (c blockCandidate) canFail() bool {
	return c.users.Unbounded ||
		slices.ContainsFunc(c.users.Users(), func(user ratelimit.Principal) bool { return !c.setsNewUserLimit(user) })
}

// endedBlocks is the blocked users whose limit a change increases. Each peak holds the number of recent violations.
type endedBlocks struct {
	// explicit is those for whom the change sets a new limit, and implicit is the others.
	explicit, implicit []userImpact
}

// checkEmergencyBlocks adds an error if the change increases a blocked user's effective limit without setting a new
// limit for them, and returns every block that it ends. It makes no request unless a limit is below the applied one.
func (r *policyReport) checkEmergencyBlocks(ctx context.Context) []Block {
	var candidates []blockCandidate
	for _, change := range r.listEndpointChanges() {
		candidate := newBlockCandidate(newPolicyLimitChange(change), change.AppliedRules(), change.Desired)
		if !candidate.users.IsEmpty() {
			candidates = append(candidates, candidate)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	isEnforced := !r.gate.WarnOnly && slices.ContainsFunc(candidates, blockCandidate.canFail)
	if !isEnforced {
		ctx = r.instance.WithFailFast(ctx)
	}

	ended, err := findEndedBlocks(ctx, r.instance, candidates, r.change.Actual)
	switch {
	case err != nil && isEnforced:
		r.add(newBlockCheckError(r.subject, candidates, err))
	case err != nil:
		r.warnIfSkipped("the check for emergency blocks", err)
	}
	if len(ended.implicit) > 0 {
		r.add(r.newImplicitBlockFinding(ctx, ended.implicit))
	}
	if len(ended.explicit) > 0 {
		r.add(newExplicitBlockWarning(r.subject, ended.explicit))
	}
	return newBlocks(slices.Concat(ended.implicit, ended.explicit))
}

// findEndedBlocks reads the recent violations on the endpoints of candidates, and returns the blocks that end.
func findEndedBlocks(
	ctx context.Context, instance InstanceReader, candidates []blockCandidate, actualRules reconcile.RulesByEndpoint,
) (endedBlocks, error) {
	byRuleID, byChange := map[string]blockCandidate{}, map[*limitChange]blockCandidate{}
	for _, candidate := range candidates {
		byChange[candidate.limitChange] = candidate
		for _, rule := range actualRules[candidate.endpoint.Canonical] {
			if rule.Audience.Kind != ratelimit.SingleUser || candidate.users.Includes(rule.Audience.Principal) {
				byRuleID[rule.ID] = candidate
			}
		}
	}
	totals, err := instance.ListRecentViolations(ctx, slices.Collect(maps.Keys(byRuleID)))
	if err != nil {
		return endedBlocks{}, err
	}

	// A user can have violations under several rules of one endpoint.
	var rejected []userImpact
	indexes := map[usage.ObservationKey]int{}
	for _, total := range totals {
		candidate := byRuleID[total.RuleID]
		if !candidate.users.Includes(total.User) {
			continue
		}
		key := usage.ObservationKey{Endpoint: candidate.endpoint.Canonical, UserID: total.User.ID}
		if _, exists := indexes[key]; !exists {
			indexes[key] = len(rejected)
			rejected = append(rejected, userImpact{change: candidate.limitChange, peak: usage.Peak{User: total.User}})
		}
		rejected[indexes[key]].peak.Requests += total.Count
	}
	for _, candidate := range candidates { // a role whose rule was deleted matters for the applied limit
		candidate.roles = append(candidate.roles, candidate.applied.Roles()...)
	}

	var ended endedBlocks
	err = evaluateImpacts(ctx, instance, rejected, func(user ratelimit.User, impact userImpact) {
		candidate := byChange[impact.change]
		impact.before, impact.after = candidate.before.EffectiveRule(user), candidate.after.EffectiveRule(user)
		actual := ratelimit.LimitOf(impact.before)
		switch {
		case actual >= ratelimit.LimitOf(candidate.applied.EffectiveRule(user)), actual >= impact.newLimit():
		case candidate.setsNewUserLimit(user.Principal), candidate.setsNewLimit(impact.before.Audience):
			ended.explicit = append(ended.explicit, impact)
		default:
			ended.implicit = append(ended.implicit, impact)
		}
	})
	slices.SortFunc(ended.explicit, compareImpacts)
	slices.SortFunc(ended.implicit, compareImpacts)
	return ended, err
}

func newBlocks(impacts []userImpact) []Block {
	var blocks []Block
	labeler := newLabeler(impacts)
	for _, impact := range impacts[:min(len(impacts), maxTableRows)] {
		row := newRow(impact, labeler)
		blocks = append(blocks, Block{
			User: row.User, Endpoint: row.Endpoint, Violations: row.Peak, OldLimit: &impact.before.Limit,
			NewLimit: row.NewLimit,
		})
	}
	return blocks
}
