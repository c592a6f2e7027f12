// Package analysis derives trends, findings and the causes of violations from a history. It does no I/O.
package analysis

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// Filter selects part of a history. The zero value selects all of it.
type Filter struct {
	// User is a user name or sys_id, and Endpoint is a canonical endpoint.
	User, Endpoint string
	// Since is the first selected day.
	Since usage.Date
}

// Selection is the part of a history that matches a filter.
type Selection struct {
	Filter     Filter
	Instance   string
	RecordedAt time.Time
	// Period starts at the first selected observation or traffic, and ends with the hour of the last recording.
	Period usage.Period
	// Callers is sorted by user and endpoint. The other fields are valid only if it is not empty.
	Callers []*Caller
}

// Select returns the analyzed callers in history that match filter.
func Select(history *usage.History, filter Filter) Selection {
	s := Selection{Filter: filter, Instance: history.Instance, RecordedAt: history.RecordedAt}
	since := filter.Since.Start()
	s.Period = usage.Period{From: history.RecordedAt.Unix(), To: history.RecordedAt.Unix()}
	for endpoint, users := range history.Demand {
		if filter.Endpoint != "" && endpoint != filter.Endpoint {
			continue
		}
		// Every user is analyzed, because a limit that several users share is sized by the busiest.
		for _, caller := range listCallers(history, endpoint, users, filter.Since) {
			if filter.User != "" && !caller.User.MatchesReference(filter.User) {
				continue
			}
			s.Callers = append(s.Callers, caller)
			s.Period.From = min(s.Period.From, max(users[caller.User.ID].FirstSeen, since.Unix()), caller.Days[0].Hour)
			s.Period.To = max(s.Period.To, caller.Days[len(caller.Days)-1].Hour+secondsPerHour)
			if len(caller.Observed) > 0 {
				s.Period.From = min(s.Period.From, caller.Observed[0].From)
			}
		}
	}
	for _, caller := range s.Callers {
		caller.Trend = caller.fitTrend(s.LastDate())
		caller.Findings = caller.listFindings(s.LastDate())
	}
	slices.SortFunc(s.Callers, compareNames)
	return s
}

func compareNames(a, b *Caller) int {
	return cmp.Or(ratelimit.ComparePrincipals(a.User, b.User), strings.Compare(a.Endpoint, b.Endpoint))
}

// FirstDate returns the first day of s.Period.
func (s Selection) FirstDate() usage.Date { return usage.DateOf(time.Unix(s.Period.From, 0)) }

// LastDate returns the last day of s.Period.
func (s Selection) LastDate() usage.Date { return usage.DateOf(time.Unix(s.Period.To-1, 0)) }

// ComputeObservedFraction returns the mean fraction of s.Period in which the callers were observed.
func (s Selection) ComputeObservedFraction() float64 {
	var sum float64
	for _, caller := range s.Callers {
		sum += float64(countSeconds(caller.Observed, s.Period))
	}
	return sum / float64(s.Period.To-s.Period.From) / float64(len(s.Callers))
}

// MergeObserved returns the periods in which any caller was observed.
func (s Selection) MergeObserved() usage.Periods {
	distinct := map[usage.Period]bool{}
	for _, caller := range s.Callers {
		for _, period := range caller.Observed {
			distinct[period] = true
		}
	}
	return usage.Periods(slices.Collect(maps.Keys(distinct))).Union(nil)
}

// ListGaps returns the parts of s.Period that are not in observed.
func (s Selection) ListGaps(observed usage.Periods) usage.Periods {
	var gaps usage.Periods
	from := s.Period.From
	for _, period := range observed {
		gaps, from = append(gaps, usage.Period{From: from, To: min(period.From, s.Period.To)}), max(from, period.To)
	}
	return gaps.Union(usage.Periods{{From: from, To: s.Period.To}})
}

// SumDailyViolations returns the violations of all callers on each day that has any.
func (s Selection) SumDailyViolations() map[usage.Date]int64 {
	sums := map[usage.Date]int64{}
	for _, caller := range s.Callers {
		for _, entry := range caller.Days {
			if entry.Violations > 0 {
				sums[entry.Date()] += entry.Violations
			}
		}
	}
	return sums
}

const secondsPerHour = int64(time.Hour / time.Second)

// countSeconds returns the length of the intersection of periods and within.
func countSeconds(periods usage.Periods, within usage.Period) (seconds int64) {
	for _, period := range periods {
		seconds += max(min(period.To, within.To)-max(period.From, within.From), 0)
	}
	return seconds
}
