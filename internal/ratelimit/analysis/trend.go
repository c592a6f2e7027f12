package analysis

import (
	"math"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// Direction classifies a trend.
type Direction int

// Values of Direction.
const (
	// UnknownDirection means that fewer than MinTrendWeeks weeks have usable data, or that no recent week has.
	UnknownDirection Direction = iota
	// Flat means that there is no sustained change.
	Flat
	// Stepped means that there is no sustained change, but the last two weeks are far above the earlier ones.
	Stepped
	Growing
	Declining
)

const (
	// TrendWeeks is the number of weeks to which a trend is fitted.
	TrendWeeks = 13
	// MinTrendWeeks is the smallest number of weeks that can reach minZScore.
	MinTrendWeeks = 5
	// recentTrendWeeks is the number of weeks that are fitted if the longer fit finds no trend.
	recentTrendWeeks = 6
	// maxTrendAgeDays is the age of the last usable week above which no trend is fitted.
	maxTrendAgeDays = 21

	daysPerWeek, daysPerMonth = 7, 30
	// minZScore is the one-sided 99% confidence level.
	minZScore = 2.33
	// minMonthlyChange is the smallest change in 30 days, as a fraction of the level, that is a trend.
	minMonthlyChange = 0.05
	// busyWeekdayFraction is the smallest ratio of a busy weekday's median peak to that of the busiest weekday.
	busyWeekdayFraction = 0.75

	// Consecutive monthly peaks are this many days apart.
	minMonthlyInterval, maxMonthlyInterval = 26, 35
	// monthlyPeakCount is the number of monthly peaks that show a trend, if each is at least minMonthlyPeakGrowth times
	// the previous one.
	monthlyPeakCount, minMonthlyPeakGrowth = 3, 1.1
	// maxMonthlySlopeRatio bounds the ratio between the increases of the monthly peaks. Above it, one is an incident.
	maxMonthlySlopeRatio = 5
	// spikeFactor is the smallest ratio of a spike or a monthly peak to the ordinary demand.
	spikeFactor = 2
)

// Trend is a straight line through a caller's peaks. The line is valid only if Direction is Growing or Declining.
type Trend struct {
	Direction Direction
	// IsMonthly is true if the line fits peaks that recur monthly, and false if it fits the ordinary busy days.
	IsMonthly bool
	// First and Last are the fitted days.
	First, Last usage.Date
	// Level is the demand on Last, and Slope its change per day.
	Level, Slope float64
	// FormerLevel is the demand before the step, and Level the demand after it, if Direction is Stepped.
	FormerLevel float64
}

// Project returns the value of the line on date.
func (t Trend) Project(date usage.Date) float64 { return max(t.Level+t.Slope*float64(date-t.Last), 0) }

// MonthlyChange returns the change in demand per 30 days.
func (t Trend) MonthlyChange() float64 { return t.Slope * daysPerMonth }

// ProjectLimitDate returns the first day on which the trend is at or above the limit, which may be in the past.
// isReached is false if there is no limit or no growth.
func (c *Caller) ProjectLimitDate() (date usage.Date, isReached bool) {
	limit, isLimited := c.Limit()
	if !isLimited || c.Trend.Direction != Growing {
		return 0, false
	}
	return c.Trend.Last + usage.Date(math.Ceil((float64(limit)-c.Trend.Level)/c.Trend.Slope)), true
}

// fitTrend returns the trend of c in a period that ends on last. If both the busy days and the monthly peaks grow, it
// returns the trend that is higher after ProjectionDays.
func (c *Caller) fitTrend(last usage.Date) Trend {
	weeks := c.listWeeklyPoints(last)
	if len(weeks) < MinTrendWeeks || float64(last)-weeks[len(weeks)-1].x > maxTrendAgeDays {
		return Trend{}
	}
	trend := fitWeeklyTrend(weeks, last)
	if trend.Direction == Flat {
		trend = fitWeeklyTrend(weeks[max(len(weeks)-recentTrendWeeks, 0):], last)
	}
	monthly, isGrowing := c.fitMonthlyTrend(last)
	horizon := last + ProjectionDays
	if isGrowing && (trend.Direction != Growing || monthly.Project(horizon) > trend.Project(horizon)) {
		return monthly
	}
	if trend.Direction == Flat {
		return detectStep(weeks)
	}
	return trend
}

// detectStep returns a Stepped trend if both of the last two weeks are far above the first half of weeks, and a Flat
// trend otherwise.
func detectStep(weeks []point) Trend {
	peaks := projectPoints(weeks, 0, 0)
	recent := peaks[len(peaks)-2:]
	former := computeMedian(peaks[:len(peaks)/2])
	if slices.Min(recent) <= similarityFactor*former {
		return Trend{Direction: Flat}
	}
	return Trend{Direction: Stepped, FormerLevel: former, Level: recent[1]}
}

// listWeeklyPoints returns the median peak of the busy weekdays in each of the TrendWeeks before last, which is an
// incomplete day. Using only busy weekdays removes the weekly cycle, and the median removes short spikes.
func (c *Caller) listWeeklyPoints(last usage.Date) []point {
	first := last - TrendWeeks*daysPerWeek
	samples := c.listDailyPoints(first, last-1)
	getOffset := func(p point) int { return int(p.x) - int(first) }

	var peaksByWeekday [daysPerWeek][]float64
	for _, sample := range samples {
		weekday := getOffset(sample) % daysPerWeek
		peaksByWeekday[weekday] = append(peaksByWeekday[weekday], sample.y)
	}
	var medians [daysPerWeek]float64
	for weekday, peaks := range peaksByWeekday {
		medians[weekday] = computeMedian(peaks)
	}
	threshold := busyWeekdayFraction * slices.Max(medians[:])

	var weeks [TrendWeeks]struct{ dates, peaks []float64 }
	for _, sample := range samples {
		if week := &weeks[getOffset(sample)/daysPerWeek]; medians[getOffset(sample)%daysPerWeek] >= threshold {
			week.dates, week.peaks = append(week.dates, sample.x), append(week.peaks, sample.y)
		}
	}
	var points []point
	for _, week := range weeks {
		if len(week.peaks) > 0 {
			points = append(points, point{computeMedian(week.dates), computeMedian(week.peaks)})
		}
	}
	return points
}

// listDailyPoints returns the peak of each day from first to last. It omits the days before the caller's first traffic,
// excluded and compacted days, and days without an entry that were not fully observed.
func (c *Caller) listDailyPoints(first, last usage.Date) []point {
	points := make([]point, 0, TrendWeeks*daysPerWeek)
	entries := c.ListEntries(first, last)
	for date := max(first, usage.DateOf(time.Unix(c.FirstSeen, 0))); date <= last; date++ {
		var requests int64
		if len(entries) > 0 && entries[0].Date() == date {
			requests, entries = entries[0].Requests, entries[1:]
		}
		if !c.IsExcluded(date) && !c.IsCompacted(date) && (requests > 0 || c.isFullyObserved(date)) {
			points = append(points, point{float64(date), float64(requests)})
		}
	}
	return points
}

// fitWeeklyTrend returns the line through weeks, or a Flat trend unless the change is significant, large enough and
// present in both halves of weeks. The last condition rejects a single step to a new level.
func fitWeeklyTrend(weeks []point, last usage.Date) Trend {
	slope, zScore := estimateSlope(weeks)
	trend := Trend{Direction: Growing, First: usage.Date(weeks[0].x), Last: last, Slope: slope}
	trend.Level = computeMedian(projectPoints(weeks, slope, float64(last)))
	if math.Abs(zScore) < minZScore || math.Abs(trend.MonthlyChange()) <= minMonthlyChange*math.Abs(trend.Level) {
		return Trend{Direction: Flat}
	}
	halfLength := (len(weeks) + 1) / 2
	for _, half := range [][]point{weeks[:halfLength], weeks[len(weeks)-halfLength:]} {
		if halfSlope, _ := estimateSlope(half); halfSlope/slope < 1.0/3 {
			return Trend{Direction: Flat}
		}
	}
	if slope < 0 {
		trend.Direction = Declining
	}
	return trend
}

// fitMonthlyTrend returns the line through the last monthlyPeakCount monthly peaks. isGrowing is false unless each is a
// spike and they increase at similar rates. The line has the lowest slope and level of any, so an outlier cannot skew
// it.
func (c *Caller) fitMonthlyTrend(last usage.Date) (trend Trend, isGrowing bool) {
	var peaks []point // newest first
	var slopes []float64
	for from, to := last-maxMonthlyInterval, last; len(peaks) < monthlyPeakCount; {
		entry := c.Exclusions.FilterUser(usage.UserDemand{User: c.User, Days: c.ListEntries(from, to)}).PeakEntry()
		date := entry.Date()
		if entry.Requests == 0 || !c.isSpike(entry) {
			return Trend{}, false
		}
		peak := point{float64(date), float64(entry.Requests)}
		if len(peaks) > 0 {
			next := peaks[len(peaks)-1]
			if next.y < minMonthlyPeakGrowth*peak.y {
				return Trend{}, false
			}
			slopes = append(slopes, computeSlope(peak, next))
		}
		peaks, from, to = append(peaks, peak), date-maxMonthlyInterval, date-minMonthlyInterval
	}
	slope := slices.Min(slopes)
	return Trend{
		Direction: Growing, IsMonthly: true, First: usage.Date(peaks[len(peaks)-1].x), Last: last,
		Level: slices.Min(projectPoints(peaks, slope, float64(last))), Slope: slope,
	}, slices.Max(slopes) <= maxMonthlySlopeRatio*slope
}

// isSpike reports whether entry is at least spikeFactor times the peak on the same weekday one week earlier and later.
func (c *Caller) isSpike(entry usage.DailyEntry) bool {
	for _, date := range []usage.Date{entry.Date() - daysPerWeek, entry.Date() + daysPerWeek} {
		if other := c.ListEntries(date, date); len(other) > 0 && entry.Requests < spikeFactor*other[0].Requests {
			return false
		}
	}
	return true
}
