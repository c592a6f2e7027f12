package servicenow

import (
	"context"
	"time"
)

// Every UTC offset is a multiple of zoneStep between minZoneOffset and maxZoneOffset.
const (
	zoneStep      = 15 * time.Minute
	minZoneOffset = -12 * time.Hour
	maxZoneOffset = 14 * time.Hour
)

// InAnyZone returns a query that matches rows whose column equals at, in whichever time zone the instance parses it.
func InAnyZone(column string, at time.Time) Query {
	return AtOrAfter(column, at.Add(minZoneOffset)).And(Before(column, at.Add(maxZoneOffset+time.Second)))
}

// AfterInEveryZone returns a query that excludes rows whose column equals at, unless the instance ignores comparisons.
func AfterInEveryZone(column string, at time.Time) Query {
	return AtOrAfter(column, at.Add(maxZoneOffset+time.Second))
}

// DetectZoneOffset returns the offset to add to a UTC time in a query on column. Responses use UTC, but the instance
// may parse query literals in the account's time zone. It queries row by its own timestamp, which takes one request for
// UTC and about eight for any other zone.
//
// Daylight saving time can change the offset by an hour at other dates, and an instance that ignores comparisons is
// detected as UTC. Callers must allow for both and verify the returned rows.
func (c *Client) DetectZoneOffset(ctx context.Context, table Table, column string, row Record) (time.Duration, error) {
	at, err := row.ParseTime(column)
	if err != nil {
		return 0, err
	}
	matchesRow := func(query Query) (bool, error) {
		records, _, err := c.ListFirst(ctx, table, In("sys_id", row.ID()).And(query), 1)
		return len(records) == 1 && records[0].ID() == row.ID(), err
	}

	isUTC, err := matchesRow(AtOrAfter(column, at).And(Before(column, at.Add(time.Second))))
	if isUTC || err != nil {
		return 0, err
	}
	// Binary search for the maximum offset at which the query still matches the row.
	low, high := minZoneOffset-zoneStep, maxZoneOffset+zoneStep
	for high-low > zoneStep {
		middle := low + ((high - low) / 2).Truncate(zoneStep)
		isMatch, err := matchesRow(AtOrAfter(column, at.Add(middle)))
		if err != nil {
			return 0, err
		}
		if isMatch {
			low = middle
		} else {
			high = middle
		}
	}
	if low < minZoneOffset {
		return 0, &RangeQueryError{Table: table.Name, Column: column}
	}
	return low, nil
}
