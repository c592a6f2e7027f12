package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const (
	// wildcardKey is the accept_throttling key that applies to every user without an entry.
	wildcardKey = "*"

	// A suggested argument with more entries or bytes than this is replaced by a wildcard entry.
	maxSuggestedEntries = 50
	maxSuggestionBytes  = 4000
)

// acceptanceEntries is the planned or the applied value of accept_throttling.
type acceptanceEntries struct {
	limits map[string]int64
	keys   map[string]string // normalized key to configured key
}

func newAcceptanceEntries(limits map[string]int64) acceptanceEntries {
	e := acceptanceEntries{limits: limits, keys: map[string]string{}}
	for key := range limits {
		e.keys[ratelimit.NormalizeName(key)] = key
	}
	return e
}

// findKeys returns the keys that refer to user: at most one by name and one by sys_id.
func (e acceptanceEntries) findKeys(user ratelimit.Principal) []string {
	var keys []string
	for _, reference := range []string{user.Name, user.ID} {
		if key, found := e.keys[ratelimit.NormalizeName(reference)]; found &&
			ratelimit.NormalizeName(key) != wildcardKey {
			keys = append(keys, key)
		}
	}
	return keys
}

// hasLimit reports whether one of user's entries equals limit.
func (e acceptanceEntries) hasLimit(user ratelimit.Principal, limit int64) bool {
	return slices.ContainsFunc(e.findKeys(user), func(key string) bool { return e.limits[key] == limit })
}

func (e acceptanceEntries) wildcardLimit() (acceptedLimit int64, exists bool) {
	key, exists := e.keys[wildcardKey]
	return e.limits[key], exists
}

// acceptances holds the planned and the applied accept_throttling. An entry is valid only for the change that adds or
// edits it, so an obsolete entry cannot accept a later reduction.
type acceptances struct{ planned, applied acceptanceEntries }

func newAcceptances(gate GateConfig) acceptances {
	return acceptances{
		planned: newAcceptanceEntries(gate.Accepted),
		applied: newAcceptanceEntries(gate.AppliedAccepted),
	}
}

// isAccepted reports whether the change may throttle user to limit.
func (a acceptances) isAccepted(user ratelimit.Principal, limit int64) bool {
	keys := a.planned.findKeys(user)
	if len(keys) == 0 {
		return a.isAcceptedByWildcard(limit)
	}
	return !slices.ContainsFunc(keys, func(key string) bool {
		acceptedLimit := a.planned.limits[key]
		isUnchanged := a.applied.hasLimit(user, acceptedLimit)
		return limit < acceptedLimit || (isUnchanged && limit != acceptedLimit) // an equal limit may still revert drift
	})
}

func (a acceptances) isAcceptedByWildcard(limit int64) bool {
	acceptedLimit, exists := a.planned.wildcardLimit()
	return exists && limit >= acceptedLimit && !a.wasWildcardLimit(acceptedLimit)
}

func (a acceptances) wasWildcardLimit(acceptedLimit int64) bool {
	applied, wasApplied := a.applied.wildcardLimit()
	return wasApplied && applied == acceptedLimit
}

// areAllAccepted reports whether every user whose limit c can reduce is accepted, including users with no recorded
// traffic.
func (a acceptances) areAllAccepted(c *limitChange) bool {
	minSharedLimit := c.after.MinSharedLimit()
	isUnaccepted := func(user ratelimit.Principal) bool {
		limit, isKnown := c.newLimits[user]
		if !isKnown {
			limit = minSharedLimit
		}
		effectiveRule := c.after.EffectiveRule(ratelimit.User{Principal: user})
		if effectiveRule != nil && effectiveRule.Audience.Kind == ratelimit.SingleUser {
			limit = effectiveRule.Limit
		}
		return !a.isAccepted(user, limit)
	}
	users := c.reduced.Users()
	if c.reduced.Unbounded { // a user's own entry takes precedence over the wildcard
		for key := range a.planned.limits {
			user := ratelimit.ParsePrincipal(key)
			if user.Name != wildcardKey &&
				!c.after.Has(ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: user}) {
				users = append(users, user)
			}
		}
	}
	return !slices.ContainsFunc(users, isUnaccepted) &&
		(!c.reduced.Unbounded || a.isAcceptedByWildcard(minSharedLimit))
}

// suggestArgument returns an accept_throttling argument that accepts every user in throttled. It preserves the existing
// entries.
func (a acceptances) suggestArgument(throttled []userImpact, labels *ratelimit.Labeler) string {
	limits, isUpdated := maps.Collect(maps.All(a.planned.limits)), map[string]bool{}
	isVisited := map[string]bool{} // keyed by user sys_id
	for _, e := range throttled {
		if len(limits) > maxSuggestedEntries {
			break
		}
		user := e.peak.User
		if isVisited[user.ID] || a.isAccepted(user, e.newLimit()) {
			continue
		}
		isVisited[user.ID] = true
		acceptedLimit := minNewLimit(throttled, func(other ratelimit.Principal) bool { return other.ID == user.ID })
		needsWildcard := user.ID == "" // no other key can refer to a count without a user
		for a.applied.hasLimit(user, acceptedLimit) || (needsWildcard && a.wasWildcardLimit(acceptedLimit)) {
			acceptedLimit-- // the applied value would count as an unchanged entry
		}
		keys := a.planned.findKeys(user)
		if needsWildcard {
			keys = []string{cmp.Or(a.planned.keys[wildcardKey], wildcardKey)}
		} else if len(keys) == 0 {
			keys = []string{labels.Label(user)}
		}
		for _, key := range keys {
			if !isUpdated[key] || acceptedLimit < limits[key] { // two users can share a name
				limits[key], isUpdated[key] = max(acceptedLimit, 0), true
			}
		}
	}
	if line := formatHCLMap(limits); len(limits) <= maxSuggestedEntries && len(line) <= maxSuggestionBytes {
		return "accept_throttling = " + line
	}
	minLimit := minNewLimit(throttled, func(ratelimit.Principal) bool { return true })
	if a.wasWildcardLimit(minLimit) {
		minLimit = max(minLimit-1, 0)
	}
	return "accept_throttling = " + formatHCLMap(map[string]int64{wildcardKey: minLimit})
}

func minNewLimit(impacts []userImpact, include func(ratelimit.Principal) bool) int64 {
	minLimit := int64(ratelimit.Unlimited)
	for i := range impacts {
		if include(impacts[i].peak.User) {
			minLimit = min(minLimit, impacts[i].newLimit())
		}
	}
	return minLimit
}

// findObsoleteKeys returns the sorted keys of the unchanged entries that equal none of their user's planned limits. It
// does not read role grants, so for a user without a single-user rule any role or all-users limit counts as a match.
func (a acceptances) findObsoleteKeys(change reconcile.PolicyChange) []string {
	var unchanged []string
	for key, acceptedLimit := range a.planned.limits {
		if applied, wasApplied := a.applied.keys[ratelimit.NormalizeName(key)]; wasApplied &&
			a.applied.limits[applied] == acceptedLimit {
			unchanged = append(unchanged, key)
		}
	}
	for _, endpoint := range change.Planned.Endpoints {
		if len(unchanged) == 0 {
			break
		}
		rules := change.Planned.RulesOn(endpoint)
		limits, isSharedLimit := ratelimit.NewLimits(rules), map[int64]bool{}
		for _, rule := range rules {
			if rule.Audience.Kind != ratelimit.SingleUser {
				isSharedLimit[rule.Limit] = true
			}
		}
		unchanged = slices.DeleteFunc(unchanged, func(key string) bool {
			effectiveRule := limits.EffectiveRule(ratelimit.User{Principal: ratelimit.ParsePrincipal(key)})
			if effectiveRule != nil && effectiveRule.Audience.Kind == ratelimit.SingleUser {
				return effectiveRule.Limit == a.planned.limits[key]
			}
			return ratelimit.NormalizeName(key) != wildcardKey && isSharedLimit[a.planned.limits[key]]
		})
	}
	slices.Sort(unchanged)
	return unchanged
}

func (r *policyReport) reportObsoleteAcceptances() {
	obsoleteKeys := r.acceptances.findObsoleteKeys(r.change)
	if len(obsoleteKeys) == 0 {
		return
	}
	list := textfmt.FormatList(
		obsoleteKeys,
		maxExamples,
		func(key string) string { return fmt.Sprintf("%s = %d", formatHCLKey(key), r.gate.Accepted[key]) },
	)
	if r.change.IsUserPolicy() {
		list = fmt.Sprint("  accept_throttling = ", r.gate.Accepted[obsoleteKeys[0]])
	}
	r.add(Finding{
		Summary: r.subject + " has obsolete acceptances",
		Detail: JoinParagraphs(
			"An accept_throttling entry is valid only for the change that adds or edits it. These entries are "+
				"unchanged and match none of their user's limits, so they can be removed:",
			list,
		),
	})
}

// keyByUser returns the single entry of a user policy's accepted as entries for its applied and its planned user,
// and for the user whom the applied name meant before it was reassigned.
func keyByUser(accepted map[string]int64, change reconcile.PolicyChange) map[string]int64 {
	entries := map[string]int64{}
	previous := change.PreviousAudiences[change.Applied.User.Key()]
	for _, limit := range accepted {
		for _, user := range []ratelimit.Audience{previous, change.Applied.User, change.Planned.User} {
			if user.ID != "" {
				entries[user.ID] = limit
			}
		}
	}
	return entries
}

// formatThrottlingHint returns the suggested fixes for a change that throttles the users in throttled.
func (r *policyReport) formatThrottlingHint(throttled []userImpact, labels *ratelimit.Labeler) string {
	if r.change.IsImport && len(r.gate.Accepted) > 0 {
		return "In the plan of an import, accept_throttling counts as applied: an entry accepts only a reduction to " +
			"exactly its number, and * accepts nothing. Import with the actual limits and without " +
			"accept_throttling, and reduce them in a later apply."
	}
	return JoinParagraphs("Increase these users' limits or, if the throttling is intended, accept it in the policy:",
		"  "+r.suggestAcceptance(throttled, labels))
}

// suggestAcceptance returns the accept_throttling argument that accepts every user in throttled.
func (r *policyReport) suggestAcceptance(throttled []userImpact, labels *ratelimit.Labeler) string {
	if !r.change.IsUserPolicy() {
		return r.acceptances.suggestArgument(throttled, labels)
	}
	limit := minNewLimit(throttled, func(ratelimit.Principal) bool { return true })
	if r.acceptances.applied.hasLimit(throttled[0].peak.User, limit) {
		limit-- // the applied value would count as an unchanged entry
	}
	return fmt.Sprint("accept_throttling = ", max(limit, 0))
}
