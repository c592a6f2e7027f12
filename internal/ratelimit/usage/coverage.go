package usage

import (
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// HoursPerDay is the number of clock hours in a UTC day.
const HoursPerDay = 24

// Coverage summarizes the observed hours of one endpoint. Each figure is the minimum over a set of users.
type Coverage struct {
	// Hours is the total number of observed hours.
	Hours int64
	// Days holds the number of days on which each hour of the day was observed.
	Days DaysByHour
	// RecentDays is like Days, but counts only the days in the window given to [ComputeCoverage].
	RecentDays DaysByHour
	// HourOffset is the time from the start of a UTC hour to the start of the instance's clock hour.
	HourOffset time.Duration
}

// DaysByHour is a number of days for each clock hour of the day, indexed by the UTC hour in which it starts.
type DaysByHour [HoursPerDay]int64

// Min returns the number of days for the least observed hour of the day.
func (d DaysByHour) Min() int64 { return slices.Min(d[:]) }

// add counts the hours of period that start in (after, until].
func (d *DaysByHour) add(period Period, after, until int64) {
	const secondsPerHour = int64(time.Hour / time.Second)
	start := period.From
	if start <= after {
		start += ((after-start)/secondsPerHour + 1) * secondsPerHour
	}
	hourCount := max(min(period.To, until+secondsPerHour)-start, 0) / secondsPerHour
	firstHour := int64(time.Unix(start, 0).UTC().Hour())
	for i := range min(hourCount, HoursPerDay) {
		d[(firstHour+i)%HoursPerDay] += (hourCount - i + HoursPerDay - 1) / HoursPerDay
	}
}

// ComputeCoverage returns the coverage of users on endpoint in the union of sources. RecentDays counts the hours that
// start within window before now.
func ComputeCoverage(
	endpoint string, users ratelimit.AffectedUsers, now time.Time, window time.Duration, sources ...ObservedHours,
) Coverage {
	getPeriods := func(userID string) (periods Periods) {
		for _, source := range sources {
			periods = periods.Union(source[ObservationKey{Endpoint: endpoint, UserID: userID}])
		}
		return periods
	}
	allUsers := getPeriods("")
	if users.Unbounded || users.IsEmpty() {
		return newCoverage(allUsers, now, window)
	}
	var coverage Coverage
	for i, user := range users.Users() {
		own := getPeriods(user.ID)
		if len(own) == 0 { // no user has less coverage than one without a single-user rule
			return newCoverage(allUsers, now, window)
		}
		if userCoverage := newCoverage(allUsers.Union(own), now, window); i == 0 {
			coverage = userCoverage
		} else {
			coverage = coverage.Min(userCoverage)
		}
	}
	return coverage
}

func newCoverage(periods Periods, now time.Time, window time.Duration) Coverage {
	coverage := Coverage{Hours: periods.Hours()}
	for _, period := range periods {
		coverage.Days.add(period, period.From-1, now.Unix())
		coverage.RecentDays.add(period, now.Add(-window).Unix(), now.Unix())
		coverage.HourOffset = time.Duration(period.From) * time.Second % time.Hour
	}
	return coverage
}

// Min returns the minimum of c and other for each figure.
func (c Coverage) Min(other Coverage) Coverage {
	c.Hours, c.HourOffset = min(c.Hours, other.Hours), max(c.HourOffset, other.HourOffset)
	for hour := range HoursPerDay {
		c.Days[hour] = min(c.Days[hour], other.Days[hour])
		c.RecentDays[hour] = min(c.RecentDays[hour], other.RecentDays[hour])
	}
	return c
}
