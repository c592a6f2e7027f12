package usage

import (
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Violation is one request that a rule rejected with 429.
type Violation struct {
	ID         string
	RuleID     string
	User       ratelimit.Principal
	OccurredAt time.Time
}

// ViolationTotal is the number and time range of one user's violations under one rule.
type ViolationTotal struct {
	RuleID string
	User   ratelimit.Principal
	Count  int64
	Range  TimeRange
}

// Traffic holds the counts and violations read from an instance, and its visible rules.
type Traffic struct {
	Rules  map[string]ratelimit.Rule // by sys_id
	Counts *HourlyCounts
	// ViolationTotals has one total for each rule and user.
	ViolationTotals []ViolationTotal
	// HourlyViolations holds violation counts, as Requests, for the hours in which any user has a count.
	HourlyViolations *HourlyCounts
	// UncountedViolations holds the violations in all other hours.
	UncountedViolations []ViolationTotal

	// These are set by WithHistory.
	ruleEndpoints RuleEndpoints
	exclusions    Exclusions
}

// Clock defines the boundaries of the instance's clock hours, which need not be UTC hours.
type Clock struct{ referenceHour time.Time }

// NewClock returns the clock on which an hour starts at hourStart. The zero time selects UTC hours.
func NewClock(hourStart time.Time) Clock { return Clock{hourStart} }

// Clock returns the clock of the latest count, or the UTC clock if there are no counts.
func (t Traffic) Clock() Clock {
	if hours := t.Counts.Hours(); len(hours) > 0 {
		return Clock{hours[len(hours)-1]}
	}
	return Clock{}
}

// TruncateToHour returns the start of the clock hour that contains at.
func (c Clock) TruncateToHour(at time.Time) time.Time {
	phase := c.referenceHour.Sub(c.referenceHour.Truncate(time.Hour))
	return at.Add(-phase).Truncate(time.Hour).Add(phase).UTC()
}

func (c Clock) roundUpToHour(at time.Time) time.Time {
	return c.TruncateToHour(at.Add(time.Hour - time.Second))
}

// StartOfDay returns the start of the first clock hour on date.
func (c Clock) StartOfDay(date Date) time.Time { return c.roundUpToHour(date.Start()) }

// computeDemandWithLimit returns a lower bound of the requests attempted in an hour. The bound holds whether or not
// count includes the violations, which is undocumented.
func computeDemandWithLimit(count, limit, violations int64) int64 {
	return max(count, min(count, limit)+violations)
}

// computeDemandWithoutLimit returns the demand of an hour that has violations and whose limit is unknown. It adds all
// violations only if count is too small to include them. The result always exceeds count, so that the gate fails a
// return to the limit that rejected the user.
func computeDemandWithoutLimit(count, violations int64) int64 {
	if violations >= count {
		return count + violations
	}
	return count + 1
}

// wasSavedAfter reports whether ruleID was updated after at, or its update time is unreadable. If so, its limit at that
// time is unknown.
func (t Traffic) wasSavedAfter(ruleID string, at time.Time) bool {
	savedAt := t.Rules[ruleID].Audit.UpdatedAt
	return savedAt.IsZero() || savedAt.After(at)
}

// computeDemand returns the demand keyed by getGroup. Counts in one group are summed, because a user whose effective
// rule changed within an hour has a count under each rule.
func (t Traffic) computeDemand(getGroup groupFunc) Demand {
	lastViolations := map[[2]string]time.Time{}
	for _, total := range t.ViolationTotals {
		lastViolations[[2]string{total.RuleID, total.User.ID}] = total.Range.Last
	}
	countedDemand := func(count Count) int64 {
		violations := t.HourlyViolations.Requests(count.RuleID, count.User.ID, count.Hour)
		if violations == 0 || count.Requests == 0 {
			return count.Requests
		}
		// A limit change clears the current hour, so that hour's rows postdate the change.
		last, hasTotal := lastViolations[[2]string{count.RuleID, count.User.ID}]
		if t.wasSavedAfter(count.RuleID, count.Hour.Add(time.Hour-time.Second)) ||
			(hasTotal && t.wasSavedAfter(count.RuleID, last)) {
			return computeDemandWithoutLimit(count.Requests, violations)
		}
		return computeDemandWithLimit(count.Requests, t.Rules[count.RuleID].Limit, violations)
	}

	demand := Demand{}
	for group, counts := range t.Counts.GroupBy(getGroup) {
		first := counts[0]
		entry := DailyEntry{Hour: first.Hour.Unix()}
		for _, count := range counts {
			entry.Requests += countedDemand(count)
		}
		if len(counts) == 1 && !t.wasSavedAfter(first.RuleID, first.Hour.Add(time.Hour-time.Second)) {
			entry.setLimit(t.Rules[first.RuleID].Limit)
		}
		demand.AddEntry(group, first.User, entry)
	}
	clock := t.Clock()
	for _, total := range t.listViolationsWithoutCounts() {
		demand.AddEntry(getGroup(total.RuleID, total.Range.Last), total.User, t.estimateMinPeak(total, clock))
	}
	return demand
}

// listViolationsWithoutCounts returns the violations in hours in which their user has no count under their rule.
func (t Traffic) listViolationsWithoutCounts() []ViolationTotal {
	totals := map[[2]string]ViolationTotal{}
	for _, total := range t.ViolationTotals {
		totals[[2]string{total.RuleID, total.User.ID}] = total
	}
	uncounted := slices.Clone(t.UncountedViolations)
	for hour := range t.HourlyViolations.All() {
		total, hasTotal := totals[[2]string{hour.RuleID, hour.User.ID}]
		if hasTotal && t.Counts.Requests(hour.RuleID, hour.User.ID, hour.Hour) == 0 {
			total.Count = hour.Requests
			total.Range = TimeRange{
				maxTime(total.Range.First, hour.Hour),
				minTime(total.Range.Last, hour.Hour.Add(time.Hour-time.Second)),
			}
			uncounted = append(uncounted, total)
		}
	}
	return uncounted
}

// estimateMinPeak returns a lower bound of the peak demand in total.Range: the limit plus the mean violations per hour.
// The peak is assigned to the last hour.
func (t Traffic) estimateMinPeak(total ViolationTotal, clock Clock) DailyEntry {
	first, last := clock.TruncateToHour(total.Range.First), clock.TruncateToHour(total.Range.Last)
	hours := max(int64(last.Sub(first)/time.Hour), 0) + 1
	meanViolations := (total.Count + hours - 1) / hours

	peak, limit := DailyEntry{Hour: last.Unix(), Requests: 1 + meanViolations}, t.Rules[total.RuleID].Limit
	switch {
	case !t.wasSavedAfter(total.RuleID, total.Range.First):
		peak.Requests = limit + meanViolations
		peak.setLimit(limit)
	case !t.wasSavedAfter(total.RuleID, total.Range.Last): // the last violation was under the current limit
		peak.Requests = max(peak.Requests, limit+1)
	}
	return peak
}

func minTime(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
