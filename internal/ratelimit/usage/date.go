package usage

import (
	"fmt"
	"time"
)

// Day is 24 hours. Demand is stored by UTC day.
const Day = 24 * time.Hour

const secondsPerDay = int64(Day / time.Second)

// Date is a UTC day, as the number of days since 1970-01-01. An hour belongs to the day on which it starts.
type Date int64

// DateOf returns the UTC day that contains at.
func DateOf(at time.Time) Date { return Date(at.Unix() / secondsPerDay) }

// ParseDate parses text in the format "2030-01-31".
func ParseDate(text string) (Date, error) {
	start, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return 0, fmt.Errorf(`%q is not a date in the format "2030-01-31"`, text)
	}
	return DateOf(start), nil
}

// Start returns 00:00 UTC on d.
func (d Date) Start() time.Time { return fromUnixSeconds(int64(d) * secondsPerDay) }

// String returns d in the format "2030-01-31".
func (d Date) String() string { return d.Start().Format(time.DateOnly) }
