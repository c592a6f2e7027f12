package usage

import (
	"maps"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// RuleEndpoints maps a rule's sys_id to its endpoints over time. Counts and violations reference only a rule, so this
// attributes them after that rule is deleted, hidden or moved to another endpoint.
type RuleEndpoints map[string]RuleTimeline

// RuleTimeline holds the current and former endpoints of one rule.
type RuleTimeline struct {
	// Endpoint is the rule's endpoint at the last recording that listed the rule.
	Endpoint string
	// Former lists the earlier endpoints, oldest first.
	Former []FormerEndpoint
	// LastSeen is the last day on which the rule was listed or had a count.
	LastSeen Date
}

// FormerEndpoint is a rule's endpoint for the hours that start before Until, in Unix seconds.
type FormerEndpoint struct {
	Endpoint string
	Until    int64
}

// getEndpoint returns the endpoint on which the rule counted requests in the hour that starts at hour.
func (t RuleTimeline) getEndpoint(hour time.Time) string {
	for _, former := range t.Former {
		if hour.Unix() < former.Until {
			return former.Endpoint
		}
	}
	return t.Endpoint
}

// ListRuleIDs returns the rules that are or were on any of endpoints, in unspecified order.
func (r RuleEndpoints) ListRuleIDs(endpoints []string) []string {
	isSelected := make(map[string]bool, len(endpoints))
	for _, endpoint := range endpoints {
		isSelected[endpoint] = true
	}
	wasSelected := func(former FormerEndpoint) bool { return isSelected[former.Endpoint] }
	var ids []string
	for id, timeline := range r {
		if isSelected[timeline.Endpoint] || slices.ContainsFunc(timeline.Former, wasSelected) {
			ids = append(ids, id)
		}
	}
	return ids
}

// update returns a copy of r with the current endpoints of rules. A rule that has moved since recordedAt is taken to
// have moved at its last update, and the hour of the move stays on the former endpoint.
func (r RuleEndpoints) update(rules map[string]ratelimit.Rule, recordedAt time.Time, clock Clock) RuleEndpoints {
	updated := make(RuleEndpoints, len(rules))
	maps.Copy(updated, r)
	for id, rule := range rules {
		timeline, isKnown := r[id]
		if isKnown && timeline.Endpoint != rule.Endpoint.Canonical {
			until := clock.roundUpToHour(maxTime(rule.Audit.UpdatedAt, recordedAt.Add(time.Second)))
			timeline.Former = append(slices.Clip(timeline.Former), FormerEndpoint{timeline.Endpoint, until.Unix()})
		}
		timeline.Endpoint = rule.Endpoint.Canonical
		updated[id] = timeline
	}
	return updated
}

// expire deletes the rules and former endpoints that apply only to the time before cutoff.
func (r RuleEndpoints) expire(cutoff time.Time) {
	for id, timeline := range r {
		timeline.Former = slices.DeleteFunc(slices.Clone(timeline.Former), func(former FormerEndpoint) bool {
			return former.Until <= cutoff.Unix()
		})
		if r[id] = timeline; timeline.LastSeen < DateOf(cutoff) {
			delete(r, id)
		}
	}
}

// WithHistory returns t with the rule endpoints and the exclusions of history, which may be nil.
func (t Traffic) WithHistory(history *History) Traffic {
	if history != nil {
		// No hour after the newest count can have been recorded, even if the clock was wrong.
		clock := t.Clock()
		recordedAt := minTime(history.RecordedAt, clock.referenceHour)
		t.ruleEndpoints = history.RuleEndpoints.update(t.Rules, recordedAt, clock)
		t.exclusions = history.Exclusions
	}
	return t
}

// listCountedHours returns the hours in which each rule has a count on its current endpoint, by sys_id.
func (t Traffic) listCountedHours() map[string]Periods {
	counted := t.Counts.CountedHours()
	for id, hours := range counted {
		if former := t.ruleEndpoints[id].Former; len(former) > 0 {
			counted[id] = hours.Since(fromUnixSeconds(former[len(former)-1].Until))
		}
	}
	maps.DeleteFunc(counted, func(_ string, hours Periods) bool { return len(hours) == 0 })
	return counted
}

// getEndpoint returns the endpoint on which ruleID counted requests at the time at, or "" if it is unknown.
func (t Traffic) getEndpoint(ruleID string, at time.Time) string {
	if timeline, isKnown := t.ruleEndpoints[ruleID]; isKnown {
		return timeline.getEndpoint(at)
	}
	return t.Rules[ruleID].Endpoint.Canonical
}

// HasRecorded reports whether h, which may be nil, knows the rule of total and was recorded after its last violation.
func (h *History) HasRecorded(total ViolationTotal) bool {
	return h != nil && h.RuleEndpoints[total.RuleID].Endpoint != "" && !total.Range.Last.After(h.RecordedAt)
}
