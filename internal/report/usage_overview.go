package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

func (w usageWriter) countCallers(isCounted func(*analysis.Caller) bool) (count int) {
	for _, c := range w.Callers {
		if isCounted(c) {
			count++
		}
	}
	return count
}

func (w usageWriter) formatHeadline() string {
	count := w.countCallers(func(c *analysis.Caller) bool { return len(c.Findings) > 0 })
	total := formatCount(len(w.Callers), "caller")
	hasLimit := func(c *analysis.Caller) bool { return c.LimitEntry.HasLimit }
	switch {
	case count == 0 && w.countCallers(hasLimit) == 0:
		return "No limit is recorded yet for " + total
	case count == 0:
		return "No findings in the recorded traffic of " + total
	case count == 1:
		return "1 of " + total + " needs attention"
	default:
		return formatInteger(count) + " of " + total + " need attention"
	}
}

func (w usageWriter) formatCoverage() string {
	text := fmt.Sprintf("%s, %s observed.",
		formatCount(w.LastDate()-w.FirstDate()+1, "day"), formatPercent(w.ComputeObservedFraction()))
	gaps := w.ListGaps(w.MergeObserved())
	if len(gaps) == 0 {
		return text
	}
	slices.SortStableFunc(gaps, func(a, b usage.Period) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	return text + " Not observed: " + textfmt.FormatInlineList(gaps, maxListedGaps, func(gap usage.Period) string {
		dates := w.formatRange(usage.DateOf(time.Unix(gap.From, 0)), usage.DateOf(time.Unix(gap.To-1, 0)))
		if hours := (usage.Periods{gap}).Hours(); hours < usage.HoursPerDay {
			return fmt.Sprintf("%s on %s", formatCount(max(hours, 1), "hour"), dates)
		}
		return dates
	}) + "."
}

// listWarnings returns the reasons why the findings may be incomplete.
func (w usageWriter) listWarnings() []string {
	var warnings []string
	if w.today-w.LastDate() > staleDays {
		warnings = append(warnings, fmt.Sprintf("The last recording was %s. This report does not show later traffic.",
			w.formatAge(w.LastDate())))
	}
	if days := w.MergeObserved().Hours() / usage.HoursPerDay; days < monthDays {
		warnings = append(warnings, "Less than a month was observed, so a monthly job may not have run. "+
			"Allow for that before reducing a limit.")
	}
	if count := w.countCallers(func(c *analysis.Caller) bool { return c.HasCompactedDays(w.FirstDate()) }); count > 0 {
		warnings = append(warnings, fmt.Sprintf("For %s, the history has only the highest peaks of some days. "+
			"Their rejections and growth may be missing.", formatCount(count, "caller")))
	}
	if count := w.countCallers(func(c *analysis.Caller) bool { return !c.LimitEntry.HasLimit }); count > 0 {
		warnings = append(warnings, fmt.Sprintf("For %s, no limit was recorded, so demand is not compared with one.",
			formatCount(count, "caller")))
	}
	return warnings
}

func (w usageWriter) newFindingList(finding analysis.Finding, links callerLinks) findingList {
	callers := w.ListByFinding(finding)
	list := findingList{findingStyle: findingStyles[finding], Count: formatInteger(len(callers))}
	for _, c := range callers[:min(len(callers), maxFindingRows)] {
		list.Rows = append(list.Rows, findingRow{links.add(c), w.formatFinding(c, finding)})
	}
	if omittedCount := len(callers) - len(list.Rows); omittedCount > 0 {
		list.Notes = append(list.Notes, fmt.Sprintf("And %s more.", formatInteger(omittedCount)))
	}
	unknownCount := w.countCallers(
		func(c *analysis.Caller) bool { return c.Trend.Direction == analysis.UnknownDirection },
	)
	if finding == analysis.ReachingLimit && unknownCount > 0 {
		list.Notes = append(list.Notes, fmt.Sprintf("Unknown for %s with under %d recent weeks of daily figures.",
			formatCount(unknownCount, "caller"), analysis.MinTrendWeeks))
	}
	return list
}

func formatViolationSummary(episodes []analysis.Episode) string {
	if len(episodes) == 0 {
		return "The history has no rejected request in this period."
	}
	var total int64
	for _, episode := range episodes {
		total += episode.Violations
	}
	callerCount := countDistinct(episodes, func(e analysis.Episode) *analysis.Caller { return e.Caller })
	return fmt.Sprintf("The instance rejected %s from %s, because they exceeded a limit.",
		formatCount(total, "request"), formatCount(callerCount, "caller"))
}

// listEpisodeRows returns rows for the first maxRows of episodes, newest first, and a count of the others.
func (w usageWriter) listEpisodeRows(
	episodes []analysis.Episode, maxRows int, links callerLinks,
) (rows []episodeRow, omitted string) {
	if len(episodes) > maxRows {
		episodes, omitted = episodes[:maxRows], formatCount(len(episodes)-maxRows, "smaller episode")
	}
	slices.SortStableFunc(episodes, func(a, b analysis.Episode) int { return cmp.Compare(b.Last, a.Last) })
	for _, episode := range episodes {
		row := episodeRow{
			callerLink: links.add(episode.Caller), Violations: formatInteger(episode.Violations),
			Dates: w.formatRange(episode.First, episode.Last), Age: w.formatAge(episode.Last),
		}
		row.Cause, row.Evidence = w.formatCause(episode)
		rows = append(rows, row)
	}
	return rows, omitted
}
