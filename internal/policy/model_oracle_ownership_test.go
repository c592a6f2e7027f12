package policy

import (
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// resourceRecord is what the oracle remembers of one resource. It is the zero value while the resource has no state.
type resourceRecord struct {
	// config and applied are those of the last successful apply.
	config  *modelConfig
	applied resolvedLimits
	// isImporting is set during the run that imports the resource.
	isImporting bool
	// endpoints is those in state, which include any that a failed apply added.
	endpoints []string
	// failedApplies lists the failed applies since the last successful one, oldest first.
	failedApplies []failedApply
	// matches is the set of matches of unmanaged_users that the provider has certainly seen.
	matches map[unmanagedMatch]bool
	// erasedDemand is the demand that the resource's own writes erased.
	erasedDemand hourlyRequests
}

type failedApply struct {
	config         *modelConfig
	planned        resolvedLimits
	addedEndpoints []string
	adopted        []modelRule
	writes         []recordedWrite
}

type recordedWrite struct {
	modelWrite
	isConfirmed bool
}

type unmanagedMatch struct {
	entry string
	user  *modelUser
}

// interpretation decides the cases that the invariants leave open, or that depend on what the provider has seen. A
// write is a failure only if it breaks an invariant under every interpretation, and a change must be applied only if
// it breaks none under any.
type interpretation struct {
	// remembersUnseenMatches keeps a renamed user unmanaged even if the provider may not have seen their old name.
	remembersUnseenMatches bool
	// countsUnconfirmed counts a failed apply's adoptions and unconfirmed deletes as applied.
	countsUnconfirmed bool
	// acceptsFormerNames matches accept_throttling against a user's former names too.
	acceptsFormerNames bool
}

func listInterpretations() []interpretation {
	var all []interpretation
	for bits := range 8 {
		all = append(all, interpretation{bits&1 != 0, bits&2 != 0, bits&4 != 0})
	}
	return all
}

// endpointChange is a run's change on one endpoint, under one interpretation.
type endpointChange struct {
	*runCheck
	interpretation
	endpoint             string
	isApplied, isPlanned bool
	applied, planned     numbers
	// inState is the numbers in state. They differ from applied in an import, and after a failed apply.
	inState numbers
	// appliedUnmanaged is the unmanaged_users under which the resource last wrote to the endpoint.
	appliedUnmanaged []string
	// reassigned is the set of users whose rules are adopted because a key has come to mean them.
	reassigned map[*modelUser]bool
}

func (c *runCheck) newEndpointChange(endpoint string, view interpretation, actual []modelRule) *endpointChange {
	record := c.record
	change := &endpointChange{
		runCheck:       c,
		interpretation: view,
		endpoint:       endpoint,
		isApplied: slices.Contains(
			record.endpoints,
			endpoint,
		),
		isPlanned:  slices.Contains(c.config.endpoints, endpoint),
		applied:    numbers{},
		planned:    c.resolveLimits(c.config, endpoint),
		reassigned: map[*modelUser]bool{},
	}
	if record.isImporting {
		change.inState = c.inferredLimits.byEndpoint[endpoint]
		change.isApplied = slices.Contains(c.inferredConfig.endpoints, endpoint)
		change.applied, change.appliedUnmanaged = change.planned, c.config.unmanaged
		return change
	}
	if record.config == nil {
		return change
	}
	maps.Copy(change.applied, record.applied.byEndpoint[endpoint])
	change.appliedUnmanaged = record.config.unmanaged
	change.rebindKeys(actual)
	change.inState = maps.Clone(change.applied)
	for _, failed := range record.failedApplies {
		change.addFailedApply(failed, actual)
	}
	return change
}

// rebindKeys handles the applied keys that have come to mean a user who had no key. That user's rules are adopted if
// the previous user still has a rule, or if the new one was unmanaged. Otherwise, as after a clone, the applied limit
// moves to the new user.
func (e *endpointChange) rebindKeys(actual []modelRule) {
	applied := e.record.applied
	for key, previous := range applied.users {
		current, limit := e.resolveKey(key), applied.byEndpoint[e.endpoint][modelAudience{user: previous}]
		hasKey := e.record.config.overrides[e.endpoint][key] != 0 || e.record.config.limits[key] != 0
		switch {
		case limit == 0 || !hasKey || slices.Contains(slices.Collect(maps.Values(applied.users)), current.user):
		case e.isUnmanaged(e.appliedUnmanaged, current.user),
			slices.ContainsFunc(actual, func(rule modelRule) bool { return rule.audience.user == previous }):
			e.reassigned[current.user] = e.planned[current] != 0
		default:
			delete(e.applied, modelAudience{user: previous})
			e.applied[current] = limit
		}
	}
}

// hasCollidingKeys reports whether an applied key has come to mean the user of another one. That is not drift: each
// rule stays with its user until the next change.
func (o *oracle) hasCollidingKeys(record *resourceRecord) bool {
	users := slices.Collect(maps.Values(record.applied.users))
	for key, previous := range record.applied.users {
		if current := o.resolveKey(key).user; current != previous && slices.Contains(users, current) {
			return true
		}
	}
	return false
}

// addFailedApply counts as applied the writes of failed that actual still shows.
func (e *endpointChange) addFailedApply(failed failedApply, actual []modelRule) {
	if slices.Contains(failed.addedEndpoints, e.endpoint) {
		e.appliedUnmanaged = slices.Concat(e.appliedUnmanaged, failed.config.unmanaged)
	}
	for _, rule := range filterByEndpoint(failed.adopted, e.endpoint) {
		if e.countsUnconfirmed {
			e.applied[rule.audience] = rule.limit
		}
	}
	for _, write := range failed.writes {
		rule := write.rule()
		isShown := func(row modelRule) bool {
			return row.isEquivalent(*write.after) && row.name == write.after.name &&
				row.updatedBy == simulator.ServiceAccount
		}
		switch {
		case rule.endpoint != e.endpoint:
		case write.after != nil && slices.ContainsFunc(actual, isShown):
			e.applied[rule.audience] = write.after.limit
			delete(e.reassigned, rule.audience.user)
		case write.after == nil && (write.isConfirmed || e.countsUnconfirmed) &&
			failed.planned.byEndpoint[e.endpoint][rule.audience] == 0:
			delete(e.applied, rule.audience)
		}
	}
}

// isUnmanaged reports whether one of entries matches user, or did before a rename.
func (e *endpointChange) isUnmanaged(entries []string, user *modelUser) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		matchesName := func(name string) bool { return matchesEntry(entry, &modelUser{name: name}) }
		return matchesEntry(entry, user) || e.record.matches[unmanagedMatch{entry, user}] ||
			(e.remembersUnseenMatches && user != nil && slices.ContainsFunc(user.formerNames, matchesName))
	})
}

// isHandedOver reports whether the change adds an entry of unmanaged_users that matches user.
func (e *endpointChange) isHandedOver(user *modelUser) bool {
	return slices.ContainsFunc(e.config.unmanaged, func(entry string) bool {
		return e.isUnmanaged([]string{entry}, user) &&
			(e.record.config == nil || !slices.Contains(e.record.config.unmanaged, entry))
	})
}

// wasConfigured reports whether state has a limit for the audience of rule, or a failed apply wrote or adopted rule.
func (e *endpointChange) wasConfigured(rule modelRule) bool {
	return e.inState[rule.audience] != 0 || (!e.record.isImporting && rule.isActive &&
		e.applied[rule.audience] == rule.limit && (rule.updatedBy == simulator.ServiceAccount || e.countsUnconfirmed))
}

// wasOwned reports whether rule belonged to the resource before the change.
func (e *endpointChange) wasOwned(rule modelRule) bool {
	switch user := rule.audience.user; {
	case !e.isApplied || e.reassigned[user]:
		return false
	case e.isUserPolicy:
		return e.wasConfigured(rule)
	default:
		return !rule.isMarked && (user == nil || e.wasConfigured(rule) || e.record.isImporting ||
			!e.isUnmanaged(e.appliedUnmanaged, user))
	}
}

// isReleased reports whether the change releases the endpoint or, for a user policy, the user of rule.
func (e *endpointChange) isReleased(rule modelRule) bool {
	return !e.isPlanned || (e.isUserPolicy && e.planned[rule.audience] == 0)
}

// isOwned reports whether the change may write or adopt rule.
func (e *endpointChange) isOwned(rule modelRule) bool {
	user := rule.audience.user
	switch {
	case e.planned[rule.audience] != 0:
		return true
	case rule.isMarked && !e.isUserPolicy:
		return false
	case e.isReleased(rule) && e.record.isImporting: // an import has applied nothing
		return false
	case e.isReleased(rule):
		return e.isApplied && rule.isActive && e.applied[rule.audience] == rule.limit && !e.isHandedOver(user)
	case user == nil:
		return true
	case e.wasConfigured(rule) && !e.record.isImporting:
		return !e.isHandedOver(user)
	}
	return !e.isUnmanaged(e.config.unmanaged, user)
}

// listAdopted returns the rules in actual that the change adopts.
func (e *endpointChange) listAdopted(actual []modelRule) []modelRule {
	return filterRules(
		actual,
		func(rule modelRule) bool { return !e.isReleased(rule) && e.isOwned(rule) && !e.wasOwned(rule) },
	)
}

// hasAdoptionConflict reports whether a rule that the change would adopt is not exactly as configured.
func (e *endpointChange) hasAdoptionConflict(actual []modelRule) bool {
	remaining := maps.Clone(e.planned)
	for _, rule := range e.listAdopted(actual) {
		if !rule.isActive || remaining[rule.audience] != rule.limit {
			return true
		}
		delete(remaining, rule.audience)
	}
	return false
}

// computePlannedRules returns the rules on the endpoint after the change is applied over actual.
func (e *endpointChange) computePlannedRules(actual []modelRule) []modelRule {
	planned, isDeleted := e.planned.toRules(e.endpoint), map[modelAudience]bool{}
	for i := range planned {
		planned[i].isMarked = e.isUserPolicy
	}
	return append(planned, filterRules(actual, func(rule modelRule) bool {
		if !e.isOwned(rule) || (e.isReleased(rule) && isDeleted[rule.audience]) { // only one of two copies was applied
			return true
		}
		isDeleted[rule.audience] = true
		return false
	})...)
}

// computeAppliedRules returns the rules that the endpoint would have without drift.
func (e *endpointChange) computeAppliedRules(actual []modelRule) []modelRule {
	if e.record.isImporting {
		return e.computePlannedRules(actual)
	}
	return append(
		e.applied.toRules(e.endpoint),
		filterRules(actual, func(r modelRule) bool { return !e.wasOwned(r) })...)
}

// hasMarkedDuplicate reports whether an endpoint policy may have to delete a marked rule as a duplicate.
func (e *endpointChange) hasMarkedDuplicate(actual []modelRule) bool {
	return !e.isUserPolicy && slices.ContainsFunc(actual, func(rule modelRule) bool {
		return rule.isMarked && e.planned[rule.audience] != 0 &&
			len(filterRules(actual, func(other modelRule) bool { return other.audience == rule.audience })) > 1
	})
}

// hasInvalidKey reports whether the provider may reject a key of the configuration: one that matches no user, that
// duplicates another, or whose user is also named in unmanaged_users.
func (c *runCheck) hasInvalidKey() bool {
	for _, entries := range c.config.listKeys() {
		isSeen := map[modelAudience]bool{}
		for key := range entries {
			audience := c.resolveKey(key)
			if isSeen[audience] {
				return true
			}
			isSeen[audience] = true
			if audience.user == nil {
				continue
			}
			isApplied := c.record.config != nil && !c.record.isImporting &&
				slices.ContainsFunc(
					c.record.config.listKeys(),
					func(applied limits) bool { return applied[key] != 0 },
				)
			if (c.findUser(key) == nil && !isApplied) ||
				slices.ContainsFunc(c.config.unmanaged, func(entry string) bool {
					return entry == key || c.findUser(entry) == audience.user ||
						c.findFormerUser(entry) == audience.user
				}) {
				return true
			}
		}
	}
	return false
}

// recordApplied records config, which resolved to applied, as the resource's state.
func (c *runCheck) recordApplied(config *modelConfig, applied resolvedLimits) {
	c.record.config, c.record.endpoints, c.record.applied = config, config.endpoints, applied
	c.record.isImporting, c.record.failedApplies = false, nil
	maps.DeleteFunc(c.record.matches, func(match unmanagedMatch, _ bool) bool {
		return !slices.Contains(config.unmanaged, match.entry)
	})
}

// updateRecord records the result of an apply after which the resource has stateEndpoints.
func (c *runCheck) updateRecord(isSuccess bool, stateEndpoints []string) {
	record := c.record
	record.erasedDemand = c.erasedDemand
	if !isSuccess && record.isImporting {
		c.recordApplied(c.inferredConfig, c.inferredLimits)
	}
	if !isSuccess {
		failed := failedApply{config: c.config, planned: c.plannedLimits, writes: c.writes}
		for _, endpoint := range stateEndpoints {
			failed.adopted = append(failed.adopted, filterByEndpoint(c.adoptedAtPlan, endpoint)...)
			if !slices.Contains(record.endpoints, endpoint) {
				failed.addedEndpoints = append(failed.addedEndpoints, endpoint)
			}
		}
		record.endpoints, record.failedApplies = stateEndpoints, append(record.failedApplies, failed)
		for _, write := range c.writes {
			if !slices.Contains(stateEndpoints, write.rule().endpoint) {
				c.reportFailure("the failed apply wrote %s, on an endpoint that is not in its state", write)
			}
		}
		return
	}

	c.recordApplied(c.config, c.plannedLimits)
	for _, rule := range c.listRules(c.config.endpoints...) {
		for _, entry := range c.config.unmanaged {
			if user := rule.audience.user; matchesEntry(entry, user) && !c.hasOutsideChange &&
				record.applied.byEndpoint[rule.endpoint][rule.audience] == 0 {
				record.matches[unmanagedMatch{entry, user}] = true
			}
		}
	}
}
