package history

import (
	"math"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// entryColumn converts between one column and a daily entry. previous is the preceding entry in the block, or the zero
// value. When set is called, the earlier columns of both entries have been set.
type entryColumn struct {
	get func(entry, previous usage.DailyEntry) int64
	set func(entry, previous *usage.DailyEntry, value int64)
}

// entryColumns are the columns with one value for each daily entry. Their order is part of the format.
var entryColumns = []entryColumn{
	{ // the day, relative to the previous entry's
		func(entry, previous usage.DailyEntry) int64 { return int64(entry.Date() - previous.Date()) },
		func(entry, previous *usage.DailyEntry, days int64) { entry.Hour = previous.Hour + days*secondsPerDay },
	},
	{ // the UTC hour of the peak
		func(entry, _ usage.DailyEntry) int64 { return entry.Hour % secondsPerDay / secondsPerHour },
		func(entry, _ *usage.DailyEntry, hours int64) { entry.Hour += hours * secondsPerHour },
	},
	{ // the offset of the clock hour from the UTC hour
		func(entry, _ usage.DailyEntry) int64 { return entry.Hour % secondsPerHour },
		func(entry, _ *usage.DailyEntry, seconds int64) { entry.Hour += seconds },
	},
	{
		func(entry, _ usage.DailyEntry) int64 { return entry.Requests },
		func(entry, _ *usage.DailyEntry, requests int64) { entry.Requests = requests },
	},
	{
		func(entry, _ usage.DailyEntry) int64 { return entry.Violations },
		func(entry, _ *usage.DailyEntry, violations int64) { entry.Violations = violations },
	},
	{ // the limit, relative to the previous entry's
		func(entry, previous usage.DailyEntry) int64 { return encodeLimit(entry) - encodeLimit(previous) },
		func(entry, previous *usage.DailyEntry, delta int64) {
			if limit := encodeLimit(*previous) + delta - 1; limit >= 0 && limit <= math.MaxInt32 {
				entry.Limit, entry.HasLimit = int32(limit), true
			}
		},
	},
}

// encodeLimit returns the limit of entry plus 1, or 0 if it is unknown.
func encodeLimit(entry usage.DailyEntry) int64 {
	if !entry.HasLimit {
		return 0
	}
	return int64(entry.Limit) + 1
}

// callerColumn converts between one column and a caller whose Days are set.
type callerColumn struct {
	get func(caller *usage.UserDemand) int64
	set func(caller *usage.UserDemand, value int64)
}

// callerColumns are the columns with one value for each caller. Their order is part of the format.
var callerColumns = []callerColumn{
	{
		func(caller *usage.UserDemand) int64 { return caller.Days[0].Hour - caller.FirstSeen },
		func(caller *usage.UserDemand, seconds int64) { caller.FirstSeen = caller.Days[0].Hour - seconds },
	},
	{
		func(caller *usage.UserDemand) int64 { return caller.LastSeen - getLastPeakHour(caller) },
		func(caller *usage.UserDemand, seconds int64) { caller.LastSeen = getLastPeakHour(caller) + seconds },
	},
	{
		func(caller *usage.UserDemand) int64 { return int64(caller.CompactedThrough) },
		func(caller *usage.UserDemand, date int64) { caller.CompactedThrough = usage.Date(date) },
	},
}

func getLastPeakHour(caller *usage.UserDemand) int64 { return caller.Days[len(caller.Days)-1].Hour }
