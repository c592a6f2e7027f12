package analysis

import (
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// Caller is one user's selected demand on one endpoint, and its analysis.
type Caller struct {
	// UserDemand includes the excluded days, and has at least one entry.
	usage.UserDemand
	Endpoint string
	Observed usage.Periods
	// Exclusions holds the exclusions of this user.
	Exclusions usage.Exclusions

	// SizingPeak is the busiest entry that is not excluded, or the zero value if there is none.
	SizingPeak usage.DailyEntry
	// LimitEntry is the last entry that has a limit, or the zero value if there is none.
	LimitEntry usage.DailyEntry
	// LimitCallerCount is the number of callers on Endpoint with the same limit. It is set only for the busiest.
	LimitCallerCount int

	Trend Trend
	// Findings is sorted by descending urgency.
	Findings []Finding
}

// listCallers returns those of users who have traffic on endpoint from the day since, without trends or findings.
func listCallers(history *usage.History, endpoint string, users usage.DemandByUser, since usage.Date) []*Caller {
	allUsers := history.Observed[usage.ObservationKey{Endpoint: endpoint}].Since(since.Start())
	var callers []*Caller
	for id, user := range users {
		user.Days = user.Days[findDate(user.Days, since):]
		if len(user.Days) == 0 {
			continue
		}
		c := &Caller{UserDemand: user, Endpoint: endpoint, Observed: allUsers}
		if own := history.Observed[usage.ObservationKey{Endpoint: endpoint, UserID: id}]; len(own) > 0 {
			c.Observed = allUsers.Union(own.Since(since.Start()))
		}
		for _, exclusion := range history.Exclusions {
			if exclusion.User.ID == id {
				c.Exclusions = append(c.Exclusions, exclusion)
			}
		}
		c.SizingPeak = c.Exclusions.FilterUser(user).PeakEntry()
		c.LimitEntry = findLastLimit(user.Days)
		callers = append(callers, c)
	}
	setLimitCallerCounts(callers)
	return callers
}

// setLimitCallerCounts sets LimitCallerCount for callers, which have one endpoint. A history does not record the
// audience of a limit, so callers with equal limits are assumed to share a rule.
func setLimitCallerCounts(callers []*Caller) {
	byLimit := map[int64][]*Caller{}
	for _, c := range callers {
		if limit, isLimited := c.Limit(); isLimited {
			byLimit[limit] = append(byLimit[limit], c)
		}
	}
	for _, group := range byLimit {
		slices.MinFunc(group, compareByDescendingPeak).LimitCallerCount = len(group)
	}
}

// findDate returns the index of the first of entries that is on or after date.
func findDate(entries []usage.DailyEntry, date usage.Date) int {
	index, _ := slices.BinarySearchFunc(entries, date, func(entry usage.DailyEntry, date usage.Date) int {
		return int(entry.Date() - date)
	})
	return index
}

// findLastLimit returns the last of entries that has a limit, or the zero value if there is none.
func findLastLimit(entries []usage.DailyEntry) usage.DailyEntry {
	for _, entry := range slices.Backward(entries) {
		if entry.HasLimit {
			return entry
		}
	}
	return usage.DailyEntry{}
}

// ListEntries returns the entries from first to last, inclusive.
func (c *Caller) ListEntries(first, last usage.Date) []usage.DailyEntry {
	entries := c.Days[findDate(c.Days, first):]
	return entries[:findDate(entries, last+1)]
}

// Limit returns the last recorded limit. isLimited is false if it is unknown or unlimited.
func (c *Caller) Limit() (limit int64, isLimited bool) {
	limit = int64(c.LimitEntry.Limit)
	return limit, c.LimitEntry.HasLimit && limit < ratelimit.Unlimited
}

// Utilization returns the ratio of SizingPeak to the limit, or 0 if there is no limit. A limit of 0 counts as 1.
func (c *Caller) Utilization() float64 {
	limit, isLimited := c.Limit()
	if !isLimited {
		return 0
	}
	return float64(c.SizingPeak.Requests) / float64(max(limit, 1))
}

// IsExcluded reports whether an exclusion applies to date.
func (c *Caller) IsExcluded(date usage.Date) bool { return c.Exclusions.Contains(c.User.ID, date) }

// HasCompactedDays reports whether compaction applies to any day from first.
func (c *Caller) HasCompactedDays(first usage.Date) bool {
	return c.CompactedThrough > 0 && c.IsCompacted(first)
}

// isFullyObserved reports whether every hour of date was observed.
func (c *Caller) isFullyObserved(date usage.Date) bool {
	day := usage.Period{From: date.Start().Unix(), To: (date + 1).Start().Unix()}
	return countSeconds(c.Observed, day) == int64(usage.Day/time.Second)
}

// SumViolations returns the violations on the days from first, including the excluded days.
func (c *Caller) SumViolations(first usage.Date) (sum int64) {
	for _, entry := range c.Days[findDate(c.Days, first):] {
		sum += entry.Violations
	}
	return sum
}

// ComputeTypicalPeak returns the median peak in the last four weeks of the caller's traffic, or 0 if it is unknown.
func (c *Caller) ComputeTypicalPeak() int64 {
	last := c.Days[len(c.Days)-1].Date()
	return c.computeMedianPeak(c.ListEntries(last-baselineDays+1, last))
}

// computeMedianPeak returns the median of the entries that are neither excluded nor compacted, or 0 if there are none.
func (c *Caller) computeMedianPeak(entries []usage.DailyEntry) int64 {
	var peaks []float64
	for _, entry := range entries {
		if !c.IsExcluded(entry.Date()) && !c.IsCompacted(entry.Date()) {
			peaks = append(peaks, float64(entry.Requests))
		}
	}
	return int64(computeMedian(peaks))
}

// SuggestLimit returns demand plus the default headroom, as the data sources do.
func SuggestLimit(demand int64) int64 {
	limit, _ := usage.SuggestLimit(demand, usage.DefaultHeadroom) // fails only for an invalid headroom
	return limit
}
