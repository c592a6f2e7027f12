package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// formatPageName returns name as the HTML report shows it, before HTML escaping.
func formatPageName(name string) string { return escapeNonPrinting(truncateText(name, maxNameLength)) }

// The layouts of dates. The no-break spaces keep a date on one line.
const (
	dayLayout  = "2\u00a0Jan"
	yearLayout = dayLayout + "\u00a02006"
)

// calendar formats dates for a report that is read on today.
type calendar struct{ today usage.Date }

// formatDate returns date, with its year if it is over 180 days from today.
func (c calendar) formatDate(date usage.Date) string {
	if max(date-c.today, c.today-date) > 180 {
		return date.Start().Format(yearLayout)
	}
	return date.Start().Format(dayLayout)
}

func (c calendar) formatRange(first, last usage.Date) string {
	if first == last {
		return c.formatDate(first)
	}
	if first.Start().Format("2006-01") == last.Start().Format("2006-01") {
		return first.Start().Format("2\u2060–\u2060") + c.formatDate(last)
	}
	return c.formatDate(first) + " – " + c.formatDate(last)
}

func (c calendar) formatPeakHour(entry usage.DailyEntry) string {
	return c.formatDate(entry.Date()) + entry.PeakHour().Format(",\u00a015:04")
}

// formatAge returns the time since date, as in "3 weeks ago".
func (c calendar) formatAge(date usage.Date) string {
	switch age := c.today - date; {
	case age <= 0:
		return "today"
	case age == 1:
		return "yesterday"
	default:
		return formatDays(age) + " ago"
	}
}

// formatDays returns a number of days, or from 14 days the nearest number of weeks.
func formatDays(days usage.Date) string {
	if days < 14 {
		return formatCount(days, "day")
	}
	return formatCount((days+3)/7, "week")
}

// formatPercent returns fraction as a percentage. It rounds down, so that 100% is never an approximation.
func formatPercent(fraction float64) string {
	if fraction > 0 && fraction < 0.01 {
		return "under 1%"
	}
	return formatInteger(int64(math.Floor(fraction*100+1e-9))) + "%"
}

// formatEstimate returns value rounded to two significant digits.
func formatEstimate(value float64) string {
	unit := math.Pow(10, max(math.Floor(math.Log10(value))-1, 0))
	return formatInteger(int64(math.Round(value/unit) * unit))
}

func formatCallerLimit(c *analysis.Caller) string {
	if !c.LimitEntry.HasLimit {
		return "not recorded"
	}
	return formatLimit(new(int64(c.LimitEntry.Limit)), "")
}

// usageWriter formats the sentences about the callers in a selection.
type usageWriter struct {
	analysis.Selection
	calendar
}

// formatFinding returns the evidence for a finding of c.
func (w usageWriter) formatFinding(c *analysis.Caller, finding analysis.Finding) string {
	limit, peak := formatCallerLimit(c), formatInteger(c.SizingPeak.Requests)
	switch finding {
	case analysis.Rejected:
		latest := slices.MaxFunc(
			analysis.ListEpisodes(c),
			func(a, b analysis.Episode) int { return int(a.Last - b.Last) },
		)
		cause, _ := w.formatCause(latest)
		return fmt.Sprintf(
			"%s rejected in %d days, most recently on %s. %s.",
			formatCount(
				c.SumRecentViolations(w.LastDate()),
				"request",
			),
			analysis.RecentDays,
			w.formatDate(latest.Last),
			cause,
		)
	case analysis.NearLimit:
		dayCount := 0
		for _, entry := range c.Days {
			if c.IsNearLimit(entry) {
				dayCount++
			}
		}
		return fmt.Sprintf("Needed %s on %s, %s of its limit of %s. Above %d%% on %s.", peak,
			w.formatDate(c.SizingPeak.Date()), formatPercent(c.Utilization()), limit, analysis.NearLimitPercent,
			formatCount(dayCount, "day"))
	case analysis.ReachingLimit:
		return w.formatTrend(c)
	default:
		if c.LimitCallerCount > 1 {
			return fmt.Sprintf("The busiest of %s with a limit of %s needed at most %s (%s).",
				formatCount(c.LimitCallerCount, "caller"), limit, peak, formatPercent(c.Utilization()))
		}
		return fmt.Sprintf("Needed at most %s, %s of its limit of %s.", peak, formatPercent(c.Utilization()), limit)
	}
}

// formatTrend describes whether c is growing toward its limit.
func (w usageWriter) formatTrend(c *analysis.Caller) string {
	change := formatEstimate(math.Abs(c.Trend.MonthlyChange()))
	switch c.Trend.Direction {
	case analysis.UnknownDirection:
		return fmt.Sprintf("Unknown. A trend needs at least %d recent weeks of daily figures.", analysis.MinTrendWeeks)
	case analysis.Flat:
		return "No sustained growth."
	case analysis.Stepped:
		return fmt.Sprintf("Busy days have risen from about %s to about %s, but not steadily enough to project.",
			formatEstimate(c.Trend.FormerLevel), formatEstimate(c.Trend.Level))
	case analysis.Declining:
		return fmt.Sprintf("Demand is declining by about %s a month.", change)
	}
	subject, preposition := "Demand", "around"
	if c.Trend.IsMonthly {
		subject, preposition = "Its monthly peak", "at the first peak after"
	}
	text := fmt.Sprintf("%s is growing by about %s a month", subject, change)
	date, isReached := c.ProjectLimitDate()
	switch {
	case !isReached:
		return text + "."
	case date <= w.LastDate():
		return fmt.Sprintf("%s, and has reached its limit of %s.", text, formatCallerLimit(c))
	case !c.HasFinding(analysis.ReachingLimit):
		return fmt.Sprintf("%s. At that rate it stays below its limit for over %d days.", text, analysis.ProjectionDays)
	default:
		return fmt.Sprintf("%s. At that rate it reaches its limit of %s %s %s.",
			text, formatCallerLimit(c), preposition, w.formatDate(date))
	}
}

// formatCause returns a label for the cause of episode, and the evidence for it.
func (w usageWriter) formatCause(episode analysis.Episode) (label, evidence string) {
	worst, explanation := episode.Worst, episode.Explain()
	needed := fmt.Sprintf("Needed %s in one hour (%s)", formatInteger(worst.Requests), w.formatPeakHour(worst))
	limit := formatInteger(int64(explanation.LimitEntry.Limit))
	if !worst.HasLimit {
		limit += fmt.Sprintf(" (as of %s)", w.formatDate(explanation.LimitEntry.Date()))
	}
	evidence = fmt.Sprintf("%s against a limit of %s.", needed, limit)
	baseline := fmt.Sprintf(" Its usual peak was %s.", formatInteger(explanation.Baseline))
	reference := explanation.Reference
	switch explanation.Cause {
	case analysis.UnknownLimit:
		return "Limit not recorded", needed + ". The limit that rejected these requests is not in the history."
	case analysis.LimitReduction:
		label = "Limit was reduced"
		evidence += fmt.Sprintf(" On %s the limit was still %s.",
			w.formatDate(reference.Date()), formatLimit(new(int64(reference.Limit)), ""))
	case analysis.Growth:
		label, evidence = "Outgrew its limit", evidence+" That is in line with its growth."
	case analysis.Spike:
		label, evidence = "Traffic spike", evidence+baseline
	case analysis.SuddenIncrease:
		label, evidence = "Sudden increase", evidence+baseline
	case analysis.RecurringPeak:
		label = "Recurring peak"
		evidence += fmt.Sprintf(" It also needed %s on %s.",
			formatInteger(reference.Requests), w.formatDate(reference.Date()))
	case analysis.LowLimit:
		label, evidence = "Limit too low for ordinary traffic", evidence+baseline
	case analysis.UnknownBaseline:
		label = "Demand above the limit"
	}
	if episode.Caller.LimitEntry.Limit != explanation.LimitEntry.Limit {
		evidence += fmt.Sprintf(" The limit is now %s.", formatCallerLimit(episode.Caller))
	}
	if episode.Caller.IsExcluded(worst.Date()) {
		label += ", excluded"
	}
	return label, evidence
}

// listNotes returns the qualifications of the figures of c.
func (w usageWriter) listNotes(c *analysis.Caller) []string {
	var notes []string
	for _, exclusion := range c.Exclusions {
		if len(c.ListEntries(exclusion.From, exclusion.To)) > 0 {
			notes = append(notes, fmt.Sprintf("Excluded from the figures and the trend: %s.",
				w.formatRange(exclusion.From, exclusion.To)))
		}
	}
	if c.HasCompactedDays(w.FirstDate()) {
		notes = append(notes, fmt.Sprintf("Up to %s only the highest peaks were kept, so other days and their "+
			"rejections are unknown.", w.formatDate(c.CompactedThrough)))
	}
	if last := c.Days[len(c.Days)-1].Date(); w.LastDate()-last > inactiveDays {
		notes = append(
			notes,
			fmt.Sprintf("No traffic recorded since %s. The limit may have changed.", w.formatDate(last)),
		)
	}
	return notes
}

// inactiveDays exceeds the interval of a monthly job.
const inactiveDays = 35

// formatAlternativeLimit returns the limit to prefer if the suggested one omits growth or includes a spike, or "".
func (w usageWriter) formatAlternativeLimit(c *analysis.Caller) string {
	if c.HasFinding(analysis.ReachingLimit) {
		demand := max(int64(c.Trend.Project(w.LastDate()+analysis.ProjectionDays)), c.SizingPeak.Requests)
		return formatInteger(analysis.SuggestLimit(demand)) + " with growth"
	}
	for _, episode := range analysis.ListEpisodes(c) {
		if episode.Worst == c.SizingPeak && episode.Explain().Cause == analysis.Spike {
			return formatInteger(analysis.SuggestLimit(episode.FindPeakOutside())) + " without the spike"
		}
	}
	return ""
}
