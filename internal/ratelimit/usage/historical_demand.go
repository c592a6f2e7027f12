package usage

import "time"

// HistoricalDemand is one user's demand on one endpoint in the history, with their current effective rule.
type HistoricalDemand struct {
	UserDemand
	Endpoint string
	RuleID   string // empty if no rule applies

	// Violations is the total from the history and the instance together, in which no violation is counted twice.
	Violations int64
	// visibleViolations is the part of Violations that the instance retains under a visible rule.
	visibleViolations int64
	// lastDayViolations is the part of Violations that the history recorded on the day of its last recording.
	lastDayViolations int64
}

// SelectDemand returns the demand of user on endpoint between since and until, where a zero time is unbounded.
//
// The history has only daily violation totals. A day that is partly in range is included if its peak hour is in range
// and the instance no longer retains that day's violations at the time now.
func (h *History) SelectDemand(endpoint string, user UserDemand, since, until, now time.Time) HistoricalDemand {
	selected := HistoricalDemand{UserDemand: user.Between(since, until), Endpoint: endpoint}
	for _, entry := range selected.Days {
		start, end := entry.Date().Start(), (entry.Date() + 1).Start()
		isWithinRange := !start.Before(since) && (until.IsZero() || !end.After(until))
		if isWithinRange || now.Sub(start) > ViolationRetention {
			selected.Violations += entry.Violations
			if entry.Date() >= DateOf(h.RecordedAt) {
				selected.lastDayViolations += entry.Violations
			}
		}
	}
	return selected
}

// LastDayStart returns the start of the first clock hour on the day of the last recording.
func (h *History) LastDayStart() time.Time {
	return NewClock(h.Cursor.From).StartOfDay(DateOf(h.RecordedAt))
}

// MergeLiveViolations adds to each of callers the violations that only the instance has. t.ViolationTotals must cover
// the range of callers, and lastDayTotals the part of it from [History.LastDayStart].
func (t Traffic) MergeLiveViolations(callers []HistoricalDemand, lastDayTotals []ViolationTotal) {
	getKey := func(total ViolationTotal) callerKey {
		return callerKey{t.getEndpoint(total.RuleID, total.Range.Last), total.User.ID}
	}
	all, visible, lastDay := map[callerKey]int64{}, map[callerKey]int64{}, map[callerKey]int64{}
	for _, total := range t.ViolationTotals {
		all[getKey(total)] += total.Count
		if _, isVisible := t.Rules[total.RuleID]; isVisible {
			visible[getKey(total)] += total.Count
		}
	}
	for _, total := range lastDayTotals {
		lastDay[getKey(total)] += total.Count
	}
	for i := range callers {
		caller := &callers[i]
		key := callerKey{caller.Endpoint, caller.User.ID}
		caller.Violations = max(all[key], caller.Violations+max(lastDay[key]-caller.lastDayViolations, 0))
		caller.visibleViolations = visible[key]
	}
}
