package usage

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// DailyEntry is one user's traffic on one endpoint on one UTC day.
type DailyEntry struct {
	// Hour is the start of the day's peak hour in Unix seconds, and Requests is the demand in that hour.
	Hour, Requests int64
	// Violations is the total for the day. It is set only in a [History].
	Violations int64
	// Limit is the user's effective limit in the peak hour. It is valid only if HasLimit is set.
	Limit    int32
	HasLimit bool
}

// Date returns the UTC day of e.
func (e DailyEntry) Date() Date { return Date(e.Hour / secondsPerDay) }

// PeakHour returns the start of the peak hour.
func (e DailyEntry) PeakHour() time.Time { return fromUnixSeconds(e.Hour) }

func (e *DailyEntry) setLimit(limit int64) {
	if limit >= 0 && limit <= math.MaxInt32 {
		e.Limit, e.HasLimit = int32(limit), true
	}
}

// merge returns the maximum of two entries for the same day. The later hour wins a tie.
func (e DailyEntry) merge(other DailyEntry) DailyEntry {
	violations := max(e.Violations, other.Violations)
	switch {
	case e.Hour == other.Hour && e.HasLimit && !other.HasLimit:
		e = e.mergeUnknownLimit(other.Requests)
	case e.Hour == other.Hour && other.HasLimit && !e.HasLimit:
		e = other.mergeUnknownLimit(e.Requests)
	case cmp.Or(cmp.Compare(other.Requests, e.Requests), cmp.Compare(other.Hour, e.Hour)) >= 0:
		e = other
	}
	e.Violations = violations
	return e
}

// mergeUnknownLimit merges requests, the demand in the same hour after its rule was updated or deleted, and retains the
// limit of e. That estimate adds 1 to a count with violations, which an entry above its limit already includes.
func (e DailyEntry) mergeUnknownLimit(requests int64) DailyEntry {
	if e.Requests <= int64(e.Limit) || requests != e.Requests+1 {
		e.Requests = max(e.Requests, requests)
	}
	return e
}

// UserDemand is one user's demand on one endpoint. Its methods do not modify the receiver, so it can be shared.
type UserDemand struct {
	User ratelimit.Principal
	// Days has one entry for each day with recorded traffic, in ascending order.
	Days []DailyEntry
	// FirstSeen and LastSeen are the starts of the first and the last hour with traffic, in Unix seconds.
	FirstSeen, LastSeen int64
	// CompactedThrough is the last day to which compaction was applied, or 0. See [UserDemand.IsCompacted].
	CompactedThrough Date
}

// Peak is the demand of a user in their busiest hour.
type Peak struct {
	User     ratelimit.Principal
	Hour     time.Time
	Requests int64
}

// Peak returns the hour with the highest demand. The latest hour wins a tie. Requests is 0 if u has no entries.
func (u UserDemand) Peak() Peak {
	if len(u.Days) == 0 {
		return Peak{User: u.User}
	}
	entry := u.PeakEntry()
	return Peak{User: u.User, Hour: entry.PeakHour(), Requests: entry.Requests}
}

// PeakEntry returns the entry of [UserDemand.Peak], or the zero value if u has no entries.
func (u UserDemand) PeakEntry() DailyEntry {
	var peak DailyEntry
	for _, entry := range u.Days {
		if entry.Requests >= peak.Requests {
			peak = entry
		}
	}
	return peak
}

// ActiveHours returns the first and the last hour with traffic. It is empty if u has no entries.
func (u UserDemand) ActiveHours() TimeRange {
	if len(u.Days) == 0 {
		return TimeRange{}
	}
	return TimeRange{First: fromUnixSeconds(u.FirstSeen), Last: fromUnixSeconds(u.LastSeen)}
}

// IsCompacted reports whether compaction was applied to date. If such a day has no entry, its traffic is unknown, not
// zero: its peak was at most that of a later entry, and its violations are lost.
func (u UserDemand) IsCompacted(date Date) bool { return date <= u.CompactedThrough }

// Between returns u restricted to the entries whose peak hour ends after since and starts before until. A zero time is
// unbounded.
func (u UserDemand) Between(since, until time.Time) UserDemand {
	return u.deleteEntries(func(entry DailyEntry) bool { return !entry.isPeakBetween(since, until) })
}

func (e DailyEntry) isPeakBetween(since, until time.Time) bool {
	return e.PeakHour().Add(time.Hour).After(since) && (until.IsZero() || e.PeakHour().Before(until))
}

// deleteEntries returns u without the entries for which shouldDelete returns true.
func (u UserDemand) deleteEntries(shouldDelete func(DailyEntry) bool) UserDemand {
	if !slices.ContainsFunc(u.Days, shouldDelete) {
		return u
	}
	retained := slices.DeleteFunc(slices.Clone(u.Days), shouldDelete)
	if len(retained) > 0 && retained[0] != u.Days[0] {
		u.FirstSeen = retained[0].Hour
	}
	if last := len(retained) - 1; last >= 0 && retained[last] != u.Days[len(u.Days)-1] {
		u.LastSeen = retained[last].Hour
	}
	u.Days = retained
	return u
}

// merge returns the maximum of u and newer on each day. The user name is that of newer, unless it is empty.
func (u UserDemand) merge(newer UserDemand) UserDemand {
	if len(u.Days) == 0 {
		return newer
	}
	u.User.Name = cmp.Or(newer.User.Name, u.User.Name)
	u.FirstSeen, u.LastSeen = min(u.FirstSeen, newer.FirstSeen), max(u.LastSeen, newer.LastSeen)
	u.CompactedThrough = max(u.CompactedThrough, newer.CompactedThrough)
	u.Days = slices.Clone(u.Days)
	for _, entry := range newer.Days {
		if i, found := u.findEntry(entry.Date()); found {
			u.Days[i] = u.Days[i].merge(entry)
		} else {
			u.Days = slices.Insert(u.Days, i, entry)
		}
	}
	return u
}

// findEntry returns the index of the entry for date, or the index at which it would be inserted.
func (u UserDemand) findEntry(date Date) (index int, found bool) {
	return slices.BinarySearchFunc(u.Days, date, func(entry DailyEntry, date Date) int {
		return cmp.Compare(entry.Date(), date)
	})
}
