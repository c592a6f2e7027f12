package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// The provider cannot know all traffic, so the oracle bounds each figure. It checks an invariant against the bound that
// favours the provider, and requires a change to be applied only if the other bound allows it too.

// The retention periods are a day less than the provider's, which keeps one peak for each day.
const (
	minHistoryRetention = 99 * day
	minErasedRetention  = 13 * day
	maxRecordingAge     = 72 * time.Hour
)

// trafficKey identifies one user's hour on one endpoint. The endpoint is empty if it is unknown.
type trafficKey struct {
	endpoint string
	user     *modelUser
	hour     time.Time
}

// hourlyRequests holds a number of requests for each trafficKey.
type hourlyRequests map[trafficKey]int64

// merge sets each of h's numbers to the maximum of it and that in other, for the hours after since.
func (h hourlyRequests) merge(other hourlyRequests, since time.Time) {
	for key, requestCount := range other {
		if key.hour.After(since) {
			h[key] = max(h[key], requestCount)
		}
	}
}

// findPeak returns the highest number for user on endpoint, in the hours that start at or after since.
func (h hourlyRequests) findPeak(endpoint string, user *modelUser, since time.Time) (peak int64) {
	for key, requestCount := range h {
		if key.endpoint == endpoint && key.user == user && !key.hour.Before(since) {
			peak = max(peak, requestCount)
		}
	}
	return peak
}

// hasTraffic reports whether user has a number on any endpoint, in an hour that starts at or after since.
func (h hourlyRequests) hasTraffic(user *modelUser, since time.Time) bool {
	return slices.ContainsFunc(
		modelEndpoints,
		func(endpoint string) bool { return h.findPeak(endpoint, user, since) > 0 },
	)
}

// observedHours holds a set of hours for each endpoint. Its keys have no user.
type observedHours map[trafficKey]bool

// countDays returns the number of hours after since on endpoint, and the number of days for the least observed hour of
// the day.
func (h observedHours) countDays(endpoint string, since time.Time) (hourCount, minDayCount int64) {
	dayCounts := make([]int64, 24)
	for key := range h {
		if key.endpoint == endpoint && key.hour.After(since) {
			hourCount++
			dayCounts[key.hour.Hour()]++
		}
	}
	return hourCount, slices.Min(dayCounts)
}

// evidenceRecord is the traffic that was sent, and the bounds of what the history holds.
type evidenceRecord struct {
	// maxDemand counts each violation twice, since the provider cannot tell whether a count includes it.
	maxDemand, sentViolations hourlyRequests

	recordedAt               time.Time
	recordedDemand           hourlyRequests
	recordedEndpoints        map[string]string // by rule sys_id
	minObserved, maxObserved observedHours
}

func newEvidenceRecord() evidenceRecord {
	return evidenceRecord{
		maxDemand: hourlyRequests{}, sentViolations: hourlyRequests{}, recordedDemand: hourlyRequests{},
		recordedEndpoints: map[string]string{}, minObserved: observedHours{}, maxObserved: observedHours{},
	}
}

func (o *oracle) recordTraffic(endpoint string, user *modelUser, requestCount, violationCount int) {
	key := trafficKey{endpoint, user, o.now().Truncate(time.Hour)}
	o.maxDemand[key] += int64(requestCount + violationCount)
	o.sentViolations[key] += int64(violationCount)
}

func (o *oracle) recordHistory() {
	for _, rule := range o.listRules(modelEndpoints...) {
		o.recordedEndpoints[rule.id] = rule.endpoint
	}
	evidence := o.readEvidence()
	o.recordedAt, o.minObserved, o.maxObserved = o.now(), evidence.minObserved, evidence.maxObserved
	o.recordedDemand.merge(evidence.instanceDemand, time.Time{})
}

func (o *oracle) isHistoryStale() bool {
	return !o.recordedAt.IsZero() && o.now().Sub(o.recordedAt) > maxRecordingAge
}

// isHistoryFresh is the negation of isHistoryStale, with a margin for the waits of a run.
func (o *oracle) isHistoryFresh() bool {
	return o.recordedAt.IsZero() || o.now().Sub(o.recordedAt) < maxRecordingAge-time.Minute
}

// instanceEvidence is what a complete read of the instance and the history shows.
type instanceEvidence struct {
	// instanceDemand is a lower bound of the demand in the instance's tables.
	instanceDemand           hourlyRequests
	violations               hourlyRequests
	minObserved, maxObserved observedHours
}

func (o *oracle) readEvidence() instanceEvidence {
	type ruleHour struct {
		ruleID string
		user   *modelUser
		hour   time.Time
	}
	counts, lastViolations := map[ruleHour]int64{}, map[ruleHour]time.Time{}
	oldestHour := o.now().Add(time.Hour)
	for _, count := range o.instance.ListRows(simulator.CountsTable, nil) {
		key := ruleHour{count["rate_limit_rule"], o.findUser(count["user"]), parseTimestamp(count["count_start"])}
		counts[key] += parseInteger(count["request_count"])
		if key.hour.Before(oldestHour) {
			oldestHour = key.hour
		}
	}
	for _, violation := range o.instance.ListRows(simulator.ViolationsTable, nil) {
		at := parseTimestamp(violation["sys_created_on"])
		key := ruleHour{violation["rate_limit_rule"], o.findUser(violation["user"]), at.Truncate(time.Hour)}
		if counts[key] += 0; at.After(lastViolations[key]) {
			lastViolations[key] = at
		}
	}

	rules := o.listRules(modelEndpoints...)
	evidence := instanceEvidence{
		instanceDemand: hourlyRequests{}, violations: hourlyRequests{},
		minObserved: maps.Clone(o.minObserved), maxObserved: maps.Clone(o.maxObserved),
	}
	unsummed := hourlyRequests{} // the bounds that are not added to those of other rules
	for key, count := range counts {
		rule, hour := findRuleByID(rules, key.ruleID), trafficKey{user: key.user, hour: key.hour}
		if rule == nil {
			hour.endpoint = o.recordedEndpoints[key.ruleID]
			unsummed[hour] = max(unsummed[hour], count)
			continue
		}
		hour.endpoint = rule.endpoint
		lastViolation, hasViolation := lastViolations[key]
		switch {
		case !hasViolation:
		case count == 0 && rule.updatedAt.Before(lastViolation):
			unsummed[hour] = max(unsummed[hour], rule.limit+1)
		case count == 0:
		case rule.updatedAt.Before(key.hour.Add(time.Hour)):
			count = max(count, min(count, rule.limit)+1)
		default: // the limit in that hour is unknown
			count++
		}
		evidence.instanceDemand[hour] += count
		if hasViolation {
			evidence.violations[hour]++
		}
	}
	evidence.instanceDemand.merge(unsummed, time.Time{})

	for hour := oldestHour; !hour.After(o.now()); hour = hour.Add(time.Hour) {
		for _, rule := range rules {
			key := trafficKey{endpoint: rule.endpoint, hour: hour}
			evidence.maxObserved[key] = true
			if rule.isActive && rule.audience == allUsers && rule.updatedAt.Before(hour) {
				evidence.minObserved[key] = true
			}
		}
	}
	return evidence
}
