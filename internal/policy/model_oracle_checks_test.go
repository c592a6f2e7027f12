package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// obstacle is a reason for which a change may fail.
type obstacle string

const (
	noObstacle           obstacle = "none"
	invalidKey           obstacle = "invalid key"
	adoption             obstacle = "adoption of a different rule"
	throttling           obstacle = "unaccepted throttling"
	emergencyBlock       obstacle = "end of an emergency block"
	staleHistory         obstacle = "reduction with a stale history"
	insufficientEvidence obstacle = "reduction without min_evidence_days"
)

// runCheck checks one Terraform run of one resource.
type runCheck struct {
	*oracle
	record *resourceRecord
	// config is empty for a destroy.
	config                  *modelConfig
	isDestroy, isUserPolicy bool
	countSituation          func(string)
	// hasReadFaults is set if reads may fail, so that warnings and the snapshot of erased demand may be skipped.
	hasReadFaults bool

	// inferredConfig and inferredLimits describe the state that remains if an import's apply fails.
	inferredConfig *modelConfig
	inferredLimits resolvedLimits
	plannedLimits  resolvedLimits

	// changes holds one endpointChange for each interpretation, by endpoint.
	changes map[string][]*endpointChange
	// baselines holds each user's effective rule at the start of the apply, or after an outside change altered it.
	baselines map[trafficKey]modelRule
	evidence  instanceEvidence
	// knownDemand is the demand that the provider must know of, and erasedDemand the part that it must store.
	knownDemand, erasedDemand hourlyRequests

	rulesAtPlan, adoptedAtPlan []modelRule
	writes                     []recordedWrite
	// lowestLimits holds the lowest effective limit that each user has had after a write.
	lowestLimits                   hourlyRequests
	hasOutsideChange, hasReduction bool
	// mustStop is set if a rule that the plan was to adopt was deleted before the apply.
	mustStop bool
}

func (o *oracle) newRunCheck(record *resourceRecord, config *modelConfig, countSituation func(string)) *runCheck {
	c := &runCheck{
		oracle: o, record: record, config: cmp.Or(config, &modelConfig{}), isDestroy: config == nil,
		countSituation: countSituation, erasedDemand: hourlyRequests{}, lowestLimits: hourlyRequests{},
		rulesAtPlan: o.listRules(modelEndpoints...),
	}
	c.isUserPolicy = cmp.Or(config, record.config).user != ""
	if record.matches == nil {
		record.matches = map[unmanagedMatch]bool{}
	}
	c.erasedDemand.merge(record.erasedDemand, o.now().Add(-minErasedRetention))
	if record.isImporting {
		c.inferredConfig = o.newMatchingConfig(config.endpoints)
		if c.isUserPolicy {
			c.inferredConfig = o.newMatchingUserConfig(config.user)
		}
		c.inferredLimits = o.resolveAllLimits(c.inferredConfig)
	}
	c.readBaselines()
	for _, endpoint := range modelEndpoints {
		actual := filterByEndpoint(c.rulesAtPlan, endpoint)
		c.adoptedAtPlan = append(c.adoptedAtPlan, filterRules(actual, func(rule modelRule) bool {
			return c.isTrueInAll(
				endpoint,
				func(e *endpointChange) bool { return slices.Contains(e.listAdopted(actual), rule) },
			)
		})...)
	}
	return c
}

func (c *runCheck) readBaselines() {
	c.plannedLimits = c.resolveAllLimits(c.config)
	c.changes, c.baselines = map[string][]*endpointChange{}, c.readEffectiveRules()
	for _, endpoint := range modelEndpoints {
		actual := c.listRules(endpoint)
		for _, view := range listInterpretations() {
			c.changes[endpoint] = append(c.changes[endpoint], c.newEndpointChange(endpoint, view, actual))
		}
	}
	c.refreshEvidence()
}

// readEffectiveRules returns the effective rule of each user on each endpoint. Its keys have no hour.
func (c *runCheck) readEffectiveRules() map[trafficKey]modelRule {
	effective := map[trafficKey]modelRule{}
	for _, endpoint := range modelEndpoints {
		rules := c.listRules(endpoint)
		for _, user := range c.users {
			key := trafficKey{endpoint: endpoint, user: user}
			effective[key] = *cmp.Or(findEffectiveRule(rules, user), &modelRule{limit: noLimit})
		}
	}
	return effective
}

func (c *runCheck) refreshEvidence() {
	c.evidence, c.knownDemand = c.readEvidence(), hourlyRequests{}
	c.knownDemand.merge(c.evidence.instanceDemand, time.Time{})
	c.knownDemand.merge(c.erasedDemand, time.Time{})
	c.knownDemand.merge(c.recordedDemand, c.now().Add(-minHistoryRetention))
}

// restartAfterOutsideChange updates c for a change that was made between the plan and the apply. An empty plan
// is not applied, so it never sees that change.
func (c *runCheck) restartAfterOutsideChange(isEmptyPlan bool) {
	if c.hasOutsideChange = true; isEmptyPlan {
		return
	}
	c.readBaselines()
	actual := c.listRules(modelEndpoints...)
	c.mustStop = slices.ContainsFunc(c.adoptedAtPlan, func(adopted modelRule) bool {
		return !slices.ContainsFunc(actual, func(rule modelRule) bool {
			return rule.endpoint == adopted.endpoint && rule.audience == adopted.audience
		})
	})
}

// observeOutsideChange calls change, which changes the instance during the apply, and updates c.
func (c *runCheck) observeOutsideChange(change func()) {
	before := c.readEffectiveRules()
	change()
	for key, rule := range c.readEffectiveRules() {
		if rule.limit != before[key].limit || rule.audience != before[key].audience {
			c.baselines[key] = rule
		}
	}
	c.hasOutsideChange = true
	c.refreshEvidence()
}

func (c *runCheck) isTrueInAll(endpoint string, predicate func(*endpointChange) bool) bool {
	return !slices.ContainsFunc(c.changes[endpoint], func(e *endpointChange) bool { return !predicate(e) })
}

func (c *runCheck) isGated() bool { return !c.isDestroy && !c.config.isWarnOnly }

// isAccepted reports whether accept_throttling allows the change to throttle user at limit.
func (e *endpointChange) isAccepted(user *modelUser, limit int64) bool {
	applied := e.config.accepted
	if !e.record.isImporting {
		applied = cmp.Or(e.record.config, &modelConfig{}).accepted
	}
	listNumbers := func(entries limits) (found []int64) {
		for key, number := range entries {
			if e.isUserPolicy {
				if e.isSubject(user) {
					found = append(found, number)
				}
			} else if e.findUser(key) == user ||
				(e.acceptsFormerNames && e.findUser(key) == nil && e.findFormerUser(key) == user) {
				found = append(found, number)
			}
		}
		return found
	}
	if named := listNumbers(e.config.accepted); len(named) > 0 {
		return !slices.ContainsFunc(named, func(number int64) bool {
			return limit < number || (limit > number && slices.Contains(listNumbers(applied), number))
		})
	}
	number, exists := e.config.accepted["*"]
	appliedNumber, wasApplied := applied["*"]
	return exists && limit >= number && (!wasApplied || appliedNumber != number)
}

// isSubject reports whether user is the planned or the applied user of a user policy.
func (c *runCheck) isSubject(user *modelUser) bool {
	applied := cmp.Or(c.record.config, &modelConfig{}).user
	return (c.config.user != "" && c.plannedLimits.users[c.config.user] == user) ||
		(applied != "" && (c.record.applied.users[applied] == user || c.resolveKey(applied).user == user))
}

// isBlocked reports whether the baseline of user is below their applied limit, and violations show a recent rejection.
func (e *endpointChange) isBlocked(user *modelUser, actual []modelRule, violations hourlyRequests) bool {
	lastHour := e.now().Truncate(time.Hour).Add(-time.Hour)
	return (e.isApplied || e.record.isImporting) && violations.findPeak(e.endpoint, user, lastHour) > 0 &&
		e.getBaseline(user).limit < findEffectiveLimit(e.computeAppliedRules(actual), user)
}

func (e *endpointChange) getBaseline(user *modelUser) modelRule {
	return e.baselines[trafficKey{endpoint: e.endpoint, user: user}]
}

// hasDifferentNumber reports whether the change sets a different number for audience.
func (e *endpointChange) hasDifferentNumber(audience modelAudience) bool {
	return e.planned[audience] != 0 && e.planned[audience] != e.applied[audience]
}

// findViolation returns the invariant that is certainly broken if the limit of user moves from the baseline to limit,
// on the way to the planned one.
func (e *endpointChange) findViolation(user *modelUser, limit int64, actual []modelRule) obstacle {
	baseline, planned := e.getBaseline(user), findEffectiveLimit(e.computePlannedRules(actual), user)
	if !e.isGated() {
		return noObstacle
	}
	if limit > baseline.limit && planned > baseline.limit && e.isBlocked(user, actual, e.evidence.violations) &&
		!e.hasDifferentNumber(modelAudience{user: user}) && !e.hasDifferentNumber(baseline.audience) {
		return emergencyBlock
	}
	if limit >= baseline.limit || (limit >= planned && e.isAccepted(user, planned)) {
		return noObstacle
	}
	isActive := user.isActive || (user.name == "" && e.knownDemand.findPeak(e.endpoint, user, e.now().Add(-day)) > 0)
	_, dayCount := e.evidence.maxObserved.countDays(e.endpoint, e.computeWindowStart().Add(-time.Minute))
	switch {
	case isActive && limit < e.knownDemand.findPeak(e.endpoint, user, time.Time{}):
		return throttling
	case e.isHistoryStale():
		return staleHistory
	case dayCount < e.config.minEvidenceDays:
		return insufficientEvidence
	}
	return noObstacle
}

// computeWindowStart returns the start of the days that count towards min_evidence_days.
func (c *runCheck) computeWindowStart() time.Time {
	return c.now().Add(-2 * time.Duration(c.config.minEvidenceDays) * day)
}

// listPossibleUsers returns every user, and a user without traffic for each set of roles.
func (o *oracle) listPossibleUsers() []*modelUser {
	users := slices.Clone(o.users)
	for _, roles := range [][]string{modelRoles[:1], modelRoles[1:], modelRoles} {
		users = append(users, &modelUser{roles: roles})
	}
	return users
}

// findObstacle returns a reason for which the change may fail on this endpoint.
func (e *endpointChange) findObstacle(actual []modelRule) obstacle {
	if e.hasAdoptionConflict(actual) || e.hasMarkedDuplicate(actual) {
		return adoption
	}
	if !e.isGated() {
		return noObstacle
	}
	plannedRules := e.computePlannedRules(actual)
	isReduction, isExempt := false, true
	for _, user := range e.listPossibleUsers() {
		before, after := findEffectiveLimit(actual, user), findEffectiveLimit(plannedRules, user)
		isActive := user.isActive || (user.name == "" && e.maxDemand.hasTraffic(user, e.now().Add(-day-2*time.Hour)))
		switch {
		case after > before && e.isBlocked(user, actual, e.sentViolations) &&
			!e.hasDifferentNumber(modelAudience{user: user}) && !e.hasDifferentNumber(e.getBaseline(user).audience):
			return emergencyBlock
		case after >= before:
		case isActive && after < e.maxDemand.findPeak(e.endpoint, user, time.Time{}) && !e.isAccepted(user, after):
			return throttling
		default:
			isReduction, isExempt = true, isExempt && user.name != "" && e.isAccepted(user, after)
		}
	}
	_, dayCount := e.evidence.minObserved.countDays(e.endpoint, e.computeWindowStart().Add(time.Minute))
	switch {
	case !isReduction || isExempt:
	case !e.isHistoryFresh():
		return staleHistory
	case dayCount < e.config.minEvidenceDays:
		return insufficientEvidence
	}
	return noObstacle
}

// findObstacle returns a reason for which the change may fail, or noObstacle if it must be applied.
func (c *runCheck) findObstacle() obstacle {
	if c.hasInvalidKey() {
		return invalidKey
	}
	for _, endpoint := range modelEndpoints {
		actual := filterByEndpoint(c.rulesAtPlan, endpoint)
		for _, change := range c.changes[endpoint] {
			if found := change.findObstacle(actual); found != noObstacle {
				return found
			}
		}
	}
	return noObstacle
}

// isTrueForPlannedLimit reports whether predicate holds under every interpretation for the actual and the planned
// limit of user on endpoint.
func (c *runCheck) isTrueForPlannedLimit(
	endpoint string, user *modelUser, predicate func(e *endpointChange, before, after int64) bool,
) bool {
	actual := filterByEndpoint(c.rulesAtPlan, endpoint)
	return c.isTrueInAll(endpoint, func(e *endpointChange) bool {
		return predicate(e, e.getBaseline(user).limit, findEffectiveLimit(e.computePlannedRules(actual), user))
	})
}

// mustFail reports whether applying the whole change would certainly break an invariant, so that its plan must fail.
func (c *runCheck) mustFail() bool {
	return !c.hasInvalidKey() && slices.ContainsFunc(modelEndpoints, func(endpoint string) bool {
		actual := filterByEndpoint(c.rulesAtPlan, endpoint)
		return c.isTrueInAll(endpoint, func(e *endpointChange) bool { return e.hasAdoptionConflict(actual) }) ||
			slices.ContainsFunc(c.users, func(user *modelUser) bool {
				return c.isTrueForPlannedLimit(endpoint, user, func(e *endpointChange, _, after int64) bool {
					return e.findViolation(user, after, actual) != noObstacle
				})
			})
	})
}

// mayNeedTraffic reports whether the change is anything but an increase with no drift.
func (c *runCheck) mayNeedTraffic() bool {
	return slices.ContainsFunc(modelEndpoints, func(endpoint string) bool {
		actual := filterByEndpoint(c.rulesAtPlan, endpoint)
		return !c.isTrueInAll(endpoint, func(e *endpointChange) bool {
			planned := e.computePlannedRules(actual)
			return areEquivalent(actual, e.computeAppliedRules(actual)) &&
				!slices.ContainsFunc(c.listPossibleUsers(), func(user *modelUser) bool {
					return findEffectiveLimit(planned, user) < findEffectiveLimit(actual, user)
				})
		})
	})
}

func formatRuleSet(rules []modelRule) string {
	var texts []string
	for _, rule := range rules {
		texts = append(texts, rule.String())
	}
	return fmt.Sprint(slices.Sorted(slices.Values(texts)))
}

func areEquivalent(a, b []modelRule) bool { return formatRuleSet(a) == formatRuleSet(b) }

// checkPlan checks the warnings and the evidence of a plan that succeeded.
func (c *runCheck) checkPlan(diagnostics string, hoursObserved int64) {
	if c.hasReadFaults || c.hasInvalidKey() {
		return
	}
	for _, endpoint := range modelEndpoints {
		for _, user := range c.users {
			// The plan names whoever it throttles, may throttle, or would throttle if they were active.
			peak := max(c.knownDemand.findPeak(endpoint, user, time.Time{}),
				c.evidence.instanceDemand.findPeak("", user, time.Time{}))
			if !user.isNamedIn(diagnostics) && c.isTrueForPlannedLimit(endpoint, user,
				func(_ *endpointChange, before, after int64) bool { return after < min(before, peak) }) {
				c.reportFailure("the plan reduces the limit of %s on %s to below %d, and does not name them:\n%s",
					user, endpoint, peak, diagnostics)
			}
		}
		isReduced := func(_ *endpointChange, before, after int64) bool { return after < before }
		if !slices.ContainsFunc(
			c.users,
			func(u *modelUser) bool { return c.isTrueForPlannedLimit(endpoint, u, isReduced) },
		) {
			continue
		}
		hourCount, dayCount := c.evidence.maxObserved.countDays(endpoint, time.Time{})
		if hoursObserved > hourCount {
			c.reportFailure("the plan reports %d observed hours on %s, expected at most %d",
				hoursObserved, endpoint, hourCount)
		}
		if hoursObserved > 24 && dayCount == 0 && !strings.Contains(diagnostics, "Never observed") {
			c.reportFailure("the plan does not name the unobserved hours on %s:\n%s", endpoint, diagnostics)
		}
	}
}

// checkWrite checks the invariants after write. before holds the rules before it.
func (c *runCheck) checkWrite(write modelWrite, before []modelRule, isConfirmed bool) {
	endpoint := write.rule().endpoint
	c.checkOwnership(write)
	if c.isUserPolicy {
		c.countSituation("write: user policy")
	}
	c.writes = append(c.writes, recordedWrite{write, isConfirmed})

	actual := c.listRules(endpoint)
	for _, user := range c.users {
		key, limit := trafficKey{endpoint: endpoint, user: user}, findEffectiveLimit(actual, user)
		if limit == findEffectiveLimit(filterByEndpoint(before, endpoint), user) {
			continue
		}
		c.lowestLimits[key] = min(limit, cmp.Or(c.lowestLimits[key], noLimit))
		var violation obstacle
		if c.isTrueInAll(endpoint, func(e *endpointChange) bool {
			violation = e.findViolation(user, limit, actual)
			return violation != noObstacle
		}) {
			c.reportFailure("%s: the write %s changes the limit of %s from %d to %d",
				violation, write, user, c.baselines[key].limit, limit)
		}
		c.countWrite(c.changes[endpoint][0], user, limit, actual)
	}

	if write.before != nil && !c.hasReadFaults && !c.isDestroy {
		for key, requestCount := range c.evidence.instanceDemand {
			if key.endpoint == endpoint && write.before.audience.includes(key.user) {
				c.erasedDemand[key] = max(c.erasedDemand[key], requestCount)
			}
		}
	}
}

func (c *runCheck) countWrite(change *endpointChange, user *modelUser, limit int64, actual []modelRule) {
	switch baseline := change.getBaseline(user).limit; {
	case !c.isGated():
	case limit < baseline:
		c.hasReduction = true
		c.countSituation("write: reduction")
		if user.isActive && limit < c.knownDemand.findPeak(change.endpoint, user, time.Time{}) {
			c.countSituation("write: accepted throttling")
		}
	case limit > baseline && change.isBlocked(user, actual, c.evidence.violations):
		c.countSituation("write: end of a block")
	}
}

// checkOwnership checks that the resource owns the rule that write changes, and that the plan showed that rule.
func (c *runCheck) checkOwnership(write modelWrite) {
	isOverwrite := write.before != nil && (write.after == nil || !write.after.isEquivalent(*write.before))
	if c.mustStop {
		c.reportFailure("the write %s follows the deletion of a rule that the plan was to adopt", write)
	}
	if c.isTrueInAll(write.rule().endpoint, func(e *endpointChange) bool {
		isAdoption := c.isUserPolicy && !isOverwrite // it adds the marker
		return (write.before != nil && (!e.isOwned(*write.before) || (!e.wasOwned(*write.before) && !isAdoption))) ||
			(write.after != nil && (!write.after.isActive || e.planned[write.after.audience] != write.after.limit))
	}) && !c.isOwnCopy(write) {
		c.reportFailure("the write %s is of a rule that the resource does not own", write)
	}
	if write.after != nil && write.after.isMarked != c.isUserPolicy {
		c.reportFailure("after the write %s, the rule has the name %q", write, write.after.name)
	}
	if isOverwrite && !slices.ContainsFunc(c.rulesAtPlan, write.before.isEquivalent) && !c.isOwnCopy(write) {
		c.reportFailure("the write %s overwrites a change that was made after the plan", write)
	}
}

// isOwnCopy reports whether write deletes a rule that the same apply created, as it does after a duplicate insert.
func (c *runCheck) isOwnCopy(write modelWrite) bool {
	return write.after == nil && slices.ContainsFunc(c.writes, func(earlier recordedWrite) bool {
		return earlier.before == nil && *earlier.after == *write.before
	})
}

// checkResult checks the instance and the diagnostics at the end of an apply.
func (c *runCheck) checkResult(isSuccess bool, diagnostics string) {
	if !isSuccess && len(c.writes) > 0 {
		c.countSituation("failed apply with a committed write")
	}
	if !isSuccess || c.hasOutsideChange {
		return
	}
	final := c.readEffectiveRules()
	for key, lowest := range c.lowestLimits {
		if lowest < min(c.baselines[key].limit, final[key].limit) {
			c.reportFailure("the limit of %s on %s was %d, which is below both the old and the new one",
				key.user, key.endpoint, lowest)
		}
	}
	for _, endpoint := range modelEndpoints {
		before, actual := filterByEndpoint(c.rulesAtPlan, endpoint), c.listRules(endpoint)
		for _, rule := range slices.Concat(before, actual, c.changes[endpoint][0].planned.toRules(endpoint)) {
			isSameAudience := func(other modelRule) bool { return other.audience == rule.audience }
			if c.isTrueInAll(endpoint, func(e *endpointChange) bool {
				return !areEquivalent(filterRules(actual, isSameAudience),
					filterRules(e.computePlannedRules(before), isSameAudience))
			}) {
				c.reportFailure("after a successful apply, the rules are %s, expected %s", formatRuleSet(actual),
					formatRuleSet(c.changes[endpoint][0].computePlannedRules(before)))
				return
			}
		}
		for _, rule := range actual {
			if c.isUserPolicy && c.changes[endpoint][0].planned[rule.audience] != 0 && !rule.isMarked {
				c.reportFailure("after a successful apply, %s has no marker", rule)
			}
			if !strings.Contains(diagnostics, rule.id) && c.isTrueInAll(endpoint, func(e *endpointChange) bool {
				return e.isReleased(rule) && e.wasOwned(rule) && !e.isHandedOver(rule.audience.user)
			}) {
				c.reportFailure("no warning lists %s, which stays on a released endpoint:\n%s", rule, diagnostics)
			}
		}
	}
}
