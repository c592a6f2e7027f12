package usage

import (
	"maps"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

const (
	// ViolationRetention is how long an instance retains violations.
	ViolationRetention = 14 * Day
	// maxCountAge bounds the age of a count on an instance, which clears its counts daily.
	maxCountAge = 2 * Day
)

// History is the merged result of repeated recordings of one instance's traffic.
type History struct {
	Instance   string
	RecordedAt time.Time
	// Demand includes the excluded days.
	Demand     Demand
	Observed   ObservedHours
	Exclusions Exclusions

	// RuleEndpoints and Cursor are the state that the next recording continues from.
	RuleEndpoints RuleEndpoints
	Cursor        ViolationCursor
}

// NewHistory returns an empty history of instance.
func NewHistory(instance string) *History {
	return &History{Instance: instance, Demand: Demand{}, Observed: ObservedHours{}, RuleEndpoints: RuleEndpoints{}}
}

// Record merges traffic into h, deletes what is older than retention, and compacts the rest if it is too large.
// traffic must hold every count and the violations that h.Cursor selects, read after the time now. Recording the same
// traffic again changes nothing. Record returns the users with traffic on an unknown endpoint, which is skipped.
func (h *History) Record(traffic Traffic, now time.Time, retention time.Duration) []ratelimit.Principal {
	traffic = traffic.WithHistory(h)
	countedHours := traffic.Counts.Hours()
	now, h.RecordedAt = h.validateTime(now.UTC().Truncate(time.Second), countedHours)
	h.RuleEndpoints = traffic.ruleEndpoints

	snapshot := traffic.Snapshot()
	h.Demand.Merge(snapshot.Demand)
	h.recordViolations(traffic, countedHours, now)

	for id, timeline := range h.RuleEndpoints {
		if _, isListed := traffic.Rules[id]; isListed || len(snapshot.CountedHours[id]) > 0 {
			timeline.LastSeen = DateOf(h.RecordedAt)
			h.RuleEndpoints[id] = timeline
		}
	}
	oldestCount := traffic.OldestCountHour()
	retained := RetainedCounts{OldestCountHour: oldestCount, Now: now, CountedHours: snapshot.CountedHours}
	h.Observed.Add(retained, slices.Collect(maps.Values(traffic.Rules)))

	if newest := h.findNewestHour(); !newest.IsZero() {
		h.expire(h.computeCutoff(retention))
		h.RuleEndpoints.expire(minTime(oldestCount, minTime(newest, now).Add(-ViolationRetention)))
	}
	h.Demand.Compact(MaxDailyEntries, h.Exclusions)
	return snapshot.UnattributedUsers
}

// validateTime checks now, which comes from a response header, against countedHours. If it is too late for the newest
// count to be retained, the time of that count replaces it. recordedAt does not precede h.RecordedAt, unless that fails
// the same check.
func (h *History) validateTime(now time.Time, countedHours []time.Time) (validated, recordedAt time.Time) {
	if len(countedHours) == 0 {
		return now, now
	}
	newest := countedHours[len(countedHours)-1]
	if now.Sub(newest) > maxCountAge {
		now = newest
	}
	if h.RecordedAt.Sub(newest) > maxCountAge {
		return now, now
	}
	return now, maxTime(now, h.RecordedAt)
}

// findNewestHour returns the last hour with a count or violation, or the zero time if there is none.
func (h *History) findNewestHour() time.Time {
	var active TimeRange
	for _, user := range h.Demand.All() {
		active = active.Union(user.ActiveHours())
	}
	return active.Last
}

// computeCutoff returns the start of the oldest hour within retention. It counts back from the newest traffic, so that
// a wrong clock deletes nothing, but not from after the last recording, so that a misdated row deletes nothing.
func (h *History) computeCutoff(retention time.Duration) time.Time {
	newest := h.findNewestHour()
	return minTime(newest, NewClock(newest).TruncateToHour(h.RecordedAt)).Add(time.Hour - retention)
}

func (h *History) expire(cutoff time.Time) {
	h.Demand = h.Demand.Since(cutoff)
	for key, periods := range h.Observed {
		if h.Observed[key] = periods.Since(cutoff); len(h.Observed[key]) == 0 {
			delete(h.Observed, key)
		}
	}
}

// CountExpiringDays returns the number of days, rounded up, from the oldest data in h to the oldest that retention
// keeps, and the time before which data is deleted.
func (h *History) CountExpiringDays(retention time.Duration) (days int64, cutoff time.Time) {
	cutoff = h.computeCutoff(retention)
	oldest := cutoff.Unix()
	for _, user := range h.Demand.All() {
		oldest = min(oldest, user.Days[0].Hour)
	}
	for _, period := range h.MergeObservedHours() {
		oldest = min(oldest, period.From)
	}
	return (cutoff.Unix() - oldest + secondsPerDay - 1) / secondsPerDay, cutoff
}

// MergeObservedHours returns the periods in which any endpoint was observed.
func (h *History) MergeObservedHours() Periods {
	return slices.Concat(slices.Collect(maps.Values(h.Observed))...).Union(nil)
}
