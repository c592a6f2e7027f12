package reconcile

import (
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// FormatAudienceKey returns "all_users", "role:NAME" or "user:NAME" for an audience of kind.
func FormatAudienceKey(kind ratelimit.AudienceKind, name string) string {
	switch kind {
	case ratelimit.UsersWithRole:
		return "role:" + name
	case ratelimit.SingleUser:
		return "user:" + name
	}
	return string(ratelimit.AllUsers)
}

// audienceKeys maps [ratelimit.Audience.Key] to the result of [FormatAudienceKey] on one endpoint.
type audienceKeys struct {
	byAudience map[ratelimit.Audience]string
	isUsed     map[string]bool
}

// newAudienceKeys returns the configured keys of limits. The first limit for an audience determines its key.
func newAudienceKeys(limits []Limit) audienceKeys {
	keys := audienceKeys{make(map[ratelimit.Audience]string, len(limits)), make(map[string]bool, len(limits))}
	for _, limit := range limits {
		key := FormatAudienceKey(limit.Audience.Kind, limit.Key)
		if keys.byAudience[limit.Audience.Key()] == "" && !keys.isUsed[key] {
			keys.byAudience[limit.Audience.Key()], keys.isUsed[key] = key, true
		}
	}
	return keys
}

// getKey returns the configured key of audience. Any other audience gets its name or, if that is in use, its sys_id.
func (k audienceKeys) getKey(audience ratelimit.Audience) string {
	key, exists := k.byAudience[audience.Key()]
	if !exists {
		if key = FormatAudienceKey(audience.Kind, ratelimit.LabelOf(audience.Principal)); k.isUsed[key] {
			key = FormatAudienceKey(audience.Kind, audience.ID)
		}
		k.byAudience[audience.Key()], k.isUsed[key] = key, true
	}
	return key
}

// EffectiveLimits returns the limit of each rule that p declares, keyed by its endpoint, a space and its audience.
func (p Policy) EffectiveLimits() map[string]int64 {
	limits := map[string]int64{}
	for _, endpoint := range p.Endpoints {
		for _, limit := range p.LimitsOn(endpoint) {
			limits[endpoint.Canonical+" "+FormatAudienceKey(limit.Audience.Kind, limit.Key)] = limit.Requests
		}
	}
	return limits
}

// ActualLimits is like [Policy.EffectiveLimits], for the active rules that the applied policy owns. Of duplicates
// it returns the one that takes precedence.
func (c PolicyChange) ActualLimits() map[string]int64 {
	limits := map[string]int64{}
	for _, endpoint := range c.Applied.Endpoints {
		keys := newAudienceKeys(c.Applied.LimitsOn(endpoint))
		for _, rule := range c.listOwnedRules(endpoint) {
			if !rule.Active || (rule.Audience.Kind != ratelimit.AllUsers && rule.Audience.ID == "") {
				continue
			}
			key := endpoint.Canonical + " " + keys.getKey(rule.Audience)
			if limit, exists := limits[key]; !exists || rule.Limit < limit {
				limits[key] = rule.Limit
			}
		}
	}
	return limits
}

// LimitChange is a change to the limit of one audience on one endpoint.
type LimitChange struct {
	// Audience is formatted by [FormatAudienceKey].
	Endpoint, Audience string
	// OldLimit and NewLimit are nil if the audience has no active rule.
	OldLimit, NewLimit *int64
	// IsDrift is true if the old limit was set outside the policy.
	IsDrift bool
}

// ListLimitChanges returns the limits that c changes, sorted by endpoint and audience.
func (c PolicyChange) ListLimitChanges() []LimitChange {
	var changes []LimitChange
	for change := range c.All() {
		if len(change.Writes) == 0 {
			continue
		}
		keys := newAudienceKeys(slices.Concat(c.Planned.LimitsOn(change.Endpoint), c.Applied.LimitsOn(change.Endpoint)))
		actual, desired := ratelimit.NewLimits(change.Managed), ratelimit.NewLimits(change.Desired)
		applied, isListed := ratelimit.NewLimits(change.AppliedRules()), map[ratelimit.Audience]bool{}
		for _, write := range change.Writes {
			audience := write.Rule().Audience
			oldLimit, newLimit := findLimit(actual, audience), findLimit(desired, audience)
			if isListed[audience.Key()] || IsSameLimit(oldLimit, newLimit) {
				continue
			}
			isListed[audience.Key()] = true
			changes = append(changes, LimitChange{
				Endpoint: change.Endpoint.Canonical, Audience: keys.getKey(audience), OldLimit: oldLimit,
				NewLimit: newLimit, IsDrift: !c.IsImport && !IsSameLimit(oldLimit, findLimit(applied, audience)),
			})
		}
	}
	return changes
}

// findLimit returns the limit of the rule for audience in limits, or nil.
func findLimit(limits ratelimit.Limits, audience ratelimit.Audience) *int64 {
	if rule := limits.RuleFor(audience); rule != nil {
		return &rule.Limit
	}
	return nil
}

// IsSameLimit reports whether a and b are both nil or point to equal limits.
func IsSameLimit(a, b *int64) bool { return a == b || (a != nil && b != nil && *a == *b) }
