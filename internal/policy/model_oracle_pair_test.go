package policy

import (
	"slices"
	"time"
)

// pairCheck checks a plan that changes both an endpoint policy and a user policy.
type pairCheck [2]*runCheck

// countReductions returns the number of interpretations under which the two changes reduce the limit of user on
// endpoint to one that satisfies predicate.
func (p pairCheck) countReductions(
	endpoint string, user *modelUser, predicate func(first, second *endpointChange, limit int64) bool,
) (count int) {
	actual := filterByEndpoint(p[0].rulesAtPlan, endpoint)
	for i, first := range p[0].changes[endpoint] {
		second := p[1].changes[endpoint][i]
		limit := findEffectiveLimit(second.computePlannedRules(first.computePlannedRules(actual)), user)
		if user.isActive && limit < findEffectiveLimit(actual, user) && predicate(first, second, limit) {
			count++
		}
	}
	return count
}

// areIndependent reports whether no user's rules concern both resources.
func (p pairCheck) areIndependent() bool {
	concerns := func(c *runCheck, endpoint string, user *modelUser) bool {
		audience := modelAudience{user: user}
		return !c.isTrueInAll(endpoint, func(e *endpointChange) bool {
			return e.planned[audience] == 0 && e.applied[audience] == 0 && e.inState[audience] == 0 &&
				!slices.ContainsFunc(filterByEndpoint(c.rulesAtPlan, endpoint), func(rule modelRule) bool {
					return rule.audience == audience && e.isOwned(rule)
				})
		})
	}
	return !slices.ContainsFunc(modelEndpoints, func(endpoint string) bool {
		return slices.ContainsFunc(p[0].listNamedUsers(), func(user *modelUser) bool {
			return concerns(p[0], endpoint, user) && concerns(p[1], endpoint, user)
		})
	})
}

// findThrottledUser returns a user whom the two changes certainly throttle, and whom neither accepts.
func (p pairCheck) findThrottledUser() (endpoint string, user *modelUser) {
	if !p.areIndependent() || !p[0].isGated() || !p[1].isGated() {
		return "", nil
	}
	for _, endpoint := range modelEndpoints {
		for _, user := range p[0].listNamedUsers() {
			isThrottled := func(first, second *endpointChange, limit int64) bool {
				return !first.isAccepted(user, limit) && !second.isAccepted(user, limit) &&
					limit < min(first.knownDemand.findPeak(endpoint, user, time.Time{}),
						second.knownDemand.findPeak(endpoint, user, time.Time{}))
			}
			if p.countReductions(endpoint, user, isThrottled) == len(p[0].changes[endpoint]) {
				return endpoint, user
			}
		}
	}
	return "", nil
}

// mustSucceed reports whether neither change has an obstacle, and together they cannot throttle a user.
func (p pairCheck) mustSucceed() bool {
	for _, endpoint := range modelEndpoints {
		for _, user := range p[0].listNamedUsers() {
			peak := p[0].maxDemand.findPeak(endpoint, user, time.Time{})
			if p.countReductions(
				endpoint,
				user,
				func(_, _ *endpointChange, limit int64) bool { return limit < peak },
			) > 0 {
				return false
			}
		}
	}
	return p.areIndependent() && p[0].findObstacle() == noObstacle && p[1].findObstacle() == noObstacle
}
