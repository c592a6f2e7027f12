package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// limitInterpretation is one possible enforcement of an endpoint's rules, before and after a change.
type limitInterpretation struct{ before, after ratelimit.Limits }

func newLimitInterpretation(before, after []ratelimit.Rule) limitInterpretation {
	return limitInterpretation{before: ratelimit.NewLimits(before), after: ratelimit.NewLimits(after)}
}

// limitChange holds one endpoint's rules before and after a change to a policy or a rule resource.
type limitChange struct {
	endpoint ratelimit.Endpoint
	// The embedded interpretation assumes that every active rule is enforced. lenient assumes that non-canonical rules
	// and limits of 0 are not.
	limitInterpretation
	lenient                  limitInterpretation
	hasLenientInterpretation bool
	// mayHaveCounts is false if the endpoint has no rule on the instance, and no deleted rule that is known.
	mayHaveCounts bool

	reduced, newlyUnlimited ratelimit.AffectedUsers
	// newLimits holds the planned effective limits of the users in reduced, if their roles have been read.
	newLimits map[ratelimit.Principal]int64
	roles     []ratelimit.Principal // the roles that have a rule before or after
}

func newLimitChange(endpoint ratelimit.Endpoint, before, after []ratelimit.Rule, mayHaveCounts bool) *limitChange {
	c := &limitChange{
		endpoint:            endpoint,
		limitInterpretation: newLimitInterpretation(before, after),
		mayHaveCounts:       mayHaveCounts,
	}
	c.reduced = ratelimit.FindReduced(c.before, c.after)
	c.newlyUnlimited = ratelimit.FindNewlyUnlimited(c.before, c.after)
	c.roles = slices.Concat(c.before.Roles(), c.after.Roles())
	c.lenient = c.limitInterpretation
	c.hasLenientInterpretation = slices.ContainsFunc(before, ratelimit.Rule.MayBeUnenforced)
	if c.hasLenientInterpretation {
		c.lenient = newLimitInterpretation(ratelimit.InterpretLeniently(before), ratelimit.InterpretLeniently(after))
		c.reduced.Merge(ratelimit.FindReduced(c.lenient.before, c.lenient.after))
	}
	return c
}

// isReduction reports whether any user's effective limit can decrease.
func (c *limitChange) isReduction() bool { return !c.reduced.IsEmpty() }

func (c *limitChange) dependsOnRoles(user ratelimit.Principal) bool {
	audience := ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: user}
	alwaysHasUserRule := c.lenient.before.Has(audience) && c.lenient.after.Has(audience)
	return len(c.roles) > 0 && !alwaysHasUserRule
}

// userImpact is the effect of a limitChange on one user.
type userImpact struct {
	change *limitChange
	peak   usage.Peak
	// before and after are the user's effective rules, or nil if no rule applies.
	before, after *ratelimit.Rule
	// isLenient is true if the limit decreases only under the lenient interpretation.
	isLenient bool
	// mergedCount is the number of the user's other impacts that an impactSet dropped in favor of this one.
	mergedCount int32
	// literalBefore is the effective rule before the change if every active rule is enforced.
	literalBefore *ratelimit.Rule
}

func (c *limitChange) computeImpact(user ratelimit.User, peak usage.Peak) userImpact {
	literal := userImpact{
		change: c,
		peak:   peak,
		before: c.before.EffectiveRule(user),
		after:  c.after.EffectiveRule(user),
	}
	literal.literalBefore = literal.before
	if !c.hasLenientInterpretation || literal.isReduction() {
		return literal
	}
	lenient := userImpact{change: c, peak: peak, isLenient: true, literalBefore: literal.before}
	lenient.before, lenient.after = c.lenient.before.EffectiveRule(user), c.lenient.after.EffectiveRule(user)
	if lenient.isReduction() {
		return lenient
	}
	return literal
}

func (e userImpact) newLimit() int64 { return ratelimit.LimitOf(e.after) }

func (e userImpact) isReduction() bool { return e.newLimit() < ratelimit.LimitOf(e.before) }

// isThrottled reports whether the user's effective limit is reduced to below their demand.
func (e userImpact) isThrottled() bool { return e.isReduction() && e.newLimit() < e.peak.Requests }

// sortByExcessDemand sorts impacts by peak minus new limit, in descending order.
func sortByExcessDemand(impacts []userImpact) {
	slices.SortFunc(impacts, compareExcessDemand)
}

// compareExcessDemand orders impacts by descending excess of the peak over the new limit.
func compareExcessDemand(a, b userImpact) int {
	if order := cmp.Compare(b.peak.Requests-b.newLimit(), a.peak.Requests-a.newLimit()); order != 0 {
		return order
	}
	return compareImpacts(a, b)
}

func compareImpacts(a, b userImpact) int {
	return cmp.Or(
		ratelimit.ComparePrincipals(a.peak.User, b.peak.User),
		strings.Compare(a.change.endpoint.Canonical, b.change.endpoint.Canonical),
	)
}
