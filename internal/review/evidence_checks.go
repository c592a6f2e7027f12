package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const (
	// maxHistoryAge is the age of a history's last recording above which a reduction fails.
	maxHistoryAge = 72 * time.Hour
	// evidenceWindowFactor multiplies min_evidence_days to get the number of recent days that can satisfy it.
	evidenceWindowFactor = 2

	acceptanceHint = "To stop a misbehaving client now, reduce only that user's limit and add the user to " +
		"accept_throttling."
)

// reducesOnlyAccepted reports whether every user whose limit the change can reduce is accepted. No evidence can fail
// such a change.
func (r *policyReport) reducesOnlyAccepted() bool {
	return !slices.ContainsFunc(r.limitChanges, func(c *limitChange) bool { return !r.acceptances.areAllAccepted(c) })
}

// checkHistoryAge adds a finding if history is older than maxHistoryAge, and reports whether it did.
func (r *policyReport) checkHistoryAge(history usage.History) bool {
	age := r.instance.Now().Sub(history.RecordedAt)
	if history.RecordedAt.IsZero() || age <= maxHistoryAge || r.reducesOnlyAccepted() {
		return false
	}
	r.add(Finding{
		Summary: r.subject + " reduces limits, and the history is out of date",
		Detail: JoinParagraphs(
			fmt.Sprintf("The provider's history was last recorded at %s, %s ago, so it is missing the traffic since "+
				"then. A reduction requires a recording within the last %.0f hours.",
				textfmt.FormatTime(history.RecordedAt), formatHours(int64(age/time.Hour)), maxHistoryAge.Hours()),
			"Run the recorder, by applying the configuration that has the servicenow_rate_limit_history, and plan "+
				"again. "+acceptanceHint,
		),
		IsError: !r.gate.WarnOnly,
	})
	return true
}

// checkMinEvidence adds a finding for the reductions that do not meet min_evidence_days, and reports whether there is
// any.
func (r *policyReport) checkMinEvidence(observations []observation, evidenceText string) bool {
	minDays := r.gate.MinEvidenceDays
	insufficient := slices.DeleteFunc(slices.Clone(observations), func(o observation) bool {
		return o.RecentDays.Min() >= minDays || r.acceptances.areAllAccepted(o.change)
	})
	if len(insufficient) == 0 {
		return false
	}
	list := textfmt.FormatList(insufficient, maxExamples, func(o observation) string {
		return fmt.Sprintf("%s: %s, observed on as few as %s", o.change.endpoint.Canonical,
			formatHoursBelow(o.RecentDays, minDays, o.HourOffset), textfmt.Pluralize(o.RecentDays.Min(), "day"))
	})
	r.add(Finding{
		Summary: r.subject + " has insufficient evidence for this reduction",
		Detail: JoinParagraphs(
			fmt.Sprintf("min_evidence_days = %[1]d requires each hour of the day to have been observed on %[1]d of "+
				"the last %[2]d days. These hours were not:", minDays, evidenceWindowFactor*minDays),
			list,
			evidenceText,
			"Record more traffic, or decrease min_evidence_days. "+acceptanceHint,
		),
		IsError: !r.gate.WarnOnly,
	})
	return true
}

// formatHoursBelow formats the hours of the day that have fewer than minDays in days, as ranges such as
// "21:00 to 00:00 UTC". hourOffset is added to each time. It returns "" if there are none.
func formatHoursBelow(days usage.DaysByHour, minDays int64, hourOffset time.Duration) string {
	isBelow := func(hour int) bool { return days[hour%usage.HoursPerDay] < minDays }
	formatHour := func(hour int) string {
		return time.Time{}.Add(time.Duration(hour)*time.Hour + hourOffset).Format("15:04")
	}
	var ranges []string
	for start := range usage.HoursPerDay {
		if isBelow(start) && !isBelow(start+usage.HoursPerDay-1) {
			end := start
			for isBelow(end) {
				end++
			}
			ranges = append(ranges, formatHour(start)+" to "+formatHour(end))
		}
	}
	switch {
	case len(ranges) > 0:
		return strings.Join(ranges, ", ") + " UTC"
	case isBelow(0):
		return "every hour of the day"
	}
	return ""
}

// formatUnobservedHours describes the hours of the day that were never observed, or returns "" if there are none. It
// ignores the observations of at most one day, whose gaps are not a pattern.
func formatUnobservedHours(observations []observation) string {
	var withGaps []observation
	for _, o := range observations {
		if o.Hours > usage.HoursPerDay && o.Days.Min() == 0 {
			withGaps = append(withGaps, o)
		}
	}
	if len(withGaps) == 0 {
		return ""
	}
	coverage := withGaps[0].Coverage
	for _, o := range withGaps {
		coverage = coverage.Min(o.Coverage)
	}
	return fmt.Sprintf(
		" Never observed on %s: %s, so a job that runs then is missing. Record the history shortly before the "+
			"instance clears its counts.",
		textfmt.FormatInlineList(withGaps, 1, func(o observation) string { return o.change.endpoint.Canonical }),
		formatHoursBelow(coverage.Days, 1, coverage.HourOffset),
	)
}
