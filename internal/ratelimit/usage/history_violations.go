package usage

import (
	"maps"
	"slices"
	"time"
)

// commitDelay bounds the time between a request and the commit of its violation.
const commitDelay = 5 * time.Minute

// ViolationCursor lets a recording read only recent violations without losing or doubling any.
type ViolationCursor struct {
	// From is the time from which the next recording reads violations. The zero time selects all of them.
	From time.Time
	// Hourly holds the violations recorded on the day of From and later. Hours are merged by maximum and then summed
	// by day, so a day's total survives both a repeated read and the deletion of rows by a limit change or a clone.
	Hourly map[ViolationKey]int64
}

// ViolationKey identifies one user's violations on one endpoint in the hour that starts at Hour, in Unix seconds.
type ViolationKey struct {
	Endpoint, UserID string
	Hour             int64
}

// OpenHours returns the hours that the next recording must count separately, even if their counts were cleared.
func (c ViolationCursor) OpenHours() []time.Time {
	hours := map[int64]time.Time{}
	for key := range c.Hourly {
		if key.Hour >= c.From.Unix() {
			hours[key.Hour] = fromUnixSeconds(key.Hour)
		}
	}
	return slices.SortedFunc(maps.Values(hours), time.Time.Compare)
}

// recordViolations updates the daily totals in h.Demand from traffic, and advances h.Cursor to the last of countedHours
// that started at least commitDelay before now. No uncounted total in traffic may span two days or a counted hour.
func (h *History) recordViolations(traffic Traffic, countedHours []time.Time, now time.Time) {
	for _, hour := range countedHours {
		if hour.After(h.Cursor.From) && now.Sub(hour) >= commitDelay {
			h.Cursor.From = hour
		}
	}
	clock := traffic.Clock()
	newKey := func(ruleID, userID string, hour time.Time) ViolationKey {
		return ViolationKey{Endpoint: traffic.getEndpoint(ruleID, hour), UserID: userID, Hour: hour.Unix()}
	}
	// An uncounted total can span several hours, so it is stored only if no later recording reads it again.
	hourly, unstored := map[ViolationKey]int64{}, map[ViolationKey]int64{}
	for count := range traffic.HourlyViolations.All() {
		hourly[newKey(count.RuleID, count.User.ID, count.Hour)] += count.Requests
	}
	for _, total := range traffic.UncountedViolations {
		key := newKey(total.RuleID, total.User.ID, clock.TruncateToHour(total.Range.Last))
		if total.Range.Last.Before(h.Cursor.From) {
			hourly[key] += total.Count
		} else {
			unstored[key] += total.Count
		}
	}
	for key, count := range h.Cursor.Hourly {
		hourly[key] = max(hourly[key], count)
	}
	h.Demand.setDailyViolations(hourly, unstored)

	maps.DeleteFunc(hourly, func(key ViolationKey, _ int64) bool {
		return key.Endpoint == "" || DateOf(fromUnixSeconds(key.Hour)) < DateOf(h.Cursor.From)
	})
	h.Cursor.Hourly = hourly
}

// setDailyViolations increases the violations of each entry in d to the sum of sources on its day.
func (d Demand) setDailyViolations(sources ...map[ViolationKey]int64) {
	type dailyKey struct {
		callerKey
		date Date
	}
	daily := map[dailyKey]int64{}
	for _, source := range sources {
		for key, count := range source {
			daily[dailyKey{callerKey{key.Endpoint, key.UserID}, DateOf(fromUnixSeconds(key.Hour))}] += count
		}
	}
	for key, count := range daily {
		user := d[key.endpoint][key.userID]
		if i, found := user.findEntry(key.date); found {
			user.Days[i].Violations = max(user.Days[i].Violations, count)
		}
	}
}
