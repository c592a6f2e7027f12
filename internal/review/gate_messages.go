package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// formatThrottled returns the table of throttled users, and explains old limits that differ from the configuration.
func formatThrottled(impacts []userImpact, rows impactTable, change reconcile.PolicyChange) string {
	texts := []string{
		"This change reduces these users' limits to below their recorded peak, in requests per hour:",
		rows.String(),
	}
	if slices.ContainsFunc(impacts, func(e userImpact) bool { return e.isLenient }) {
		texts = append(texts, "The old limits assume that two kinds of rule are not enforced: those whose stored "+
			"endpoint is non-canonical, and those whose limit is 0.")
	}
	if drifted := findDriftedRules(impacts, change); len(drifted) > 0 {
		texts = append(texts, "These users' current rules were added or edited outside the policy. To keep one, add "+
			"its limit to the policy:", textfmt.FormatList(drifted, maxExamples, formatRule))
	}
	return strings.Join(texts, "\n\n")
}

// findDriftedRules returns the drifted rules that currently limit the users in impacts. The error must list them,
// because Terraform does not print the drift attribute when a plan fails.
func findDriftedRules(impacts []userImpact, change reconcile.PolicyChange) []ratelimit.Rule {
	isUnlisted := map[string]bool{}
	for _, drift := range change.DriftAtPlan {
		isUnlisted[drift.RuleID] = true
	}
	var rules []ratelimit.Rule
	for _, e := range impacts {
		if e.literalBefore != nil && isUnlisted[e.literalBefore.ID] {
			rules, isUnlisted[e.literalBefore.ID] = append(rules, *e.literalBefore), false
		}
	}
	return rules
}

const hoursPerWeek = 7 * usage.HoursPerDay

// formatHours formats hours, followed by the number of days if hours exceeds 48.
func formatHours(hours int64) string {
	text := textfmt.Pluralize(int(hours), "hour")
	if hours > 2*usage.HoursPerDay {
		text += fmt.Sprintf(" (%d days)", hours/usage.HoursPerDay)
	}
	return text
}

// formatEvidence describes the evidence for a reduction. observations must be in ascending order of hours.
func formatEvidence(observations []observation, history usage.History, now time.Time) string {
	shortest := observations[0]
	text := fmt.Sprintf("Evidence: %s observed", formatHours(shortest.Hours))
	if observations[len(observations)-1].Hours > shortest.Hours {
		text += fmt.Sprintf(" on %s, and more on other endpoints", shortest.change.endpoint.Canonical)
	}
	text += "." + formatUnobservedHours(observations)

	hasHistory := !history.RecordedAt.IsZero()
	if shortest.Hours < hoursPerWeek {
		text += " That is less than a week, so a weekly job may be missing. To record more, "
		if !shortest.change.before.Has(ratelimit.Audience{Kind: ratelimit.AllUsers}) &&
			shortest.change.reduced.Unbounded {
			text += "count the endpoint with all_users = 2147483647, and "
		}
		if hasHistory {
			text += "keep applying the history every few hours."
		} else {
			text += "apply a servicenow_rate_limit_history every few hours and pass its data to the provider as " +
				"history."
		}
	}
	if hasHistory && now.Sub(history.RecordedAt) > usage.Day {
		text += fmt.Sprintf(
			" The history was last recorded over a day ago, at %s, so check the job that records it.",
			textfmt.FormatTime(history.RecordedAt),
		)
	}
	return text
}

func formatClosest(rows impactTable) string {
	if len(rows.rows) == 0 {
		return "No active user whose limit decreases has recorded traffic."
	}
	return "These callers are closest to their new limit, in requests per hour:\n\n" + rows.String()
}

// JoinParagraphs joins the non-empty texts with blank lines.
func JoinParagraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}
