package review

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const (
	// minRepresentativeSpan is the shortest span of counts that causes no coverage warning. The instance retains at
	// most one day.
	minRepresentativeSpan = 12 * time.Hour
	// highLimitThreshold is the limit from which the hint to start with a high limit is omitted.
	highLimitThreshold = 1_000_000
	// maxListedRules keeps a list of rules within the size limit of a pull request comment.
	maxListedRules = 50
	// maxExamples is the maximum number of items that a warning lists.
	maxExamples = 5
	// noUserLabel is the label of the counts whose user reference is empty.
	noUserLabel = "(no user)"
)

func countUsers(impacts []userImpact) int {
	users := map[string]bool{}
	for _, e := range impacts {
		users[e.peak.User.ID] = true
	}
	return len(users)
}

func formatPeak(e userImpact) string {
	return fmt.Sprintf(
		"%s: peak %d at %s",
		cmp.Or(ratelimit.LabelOf(e.peak.User), noUserLabel),
		e.peak.Requests,
		textfmt.FormatTime(e.peak.Hour),
	)
}

func formatPeakAndLimit(e userImpact) string {
	return fmt.Sprintf("%s, limit %d on %s", formatPeak(e), e.newLimit(), e.change.endpoint.Canonical)
}

// formatCoverage describes the time range, hours, for which counts exist.
func formatCoverage(hours usage.TimeRange) string {
	switch {
	case hours.First.IsZero():
		return "The instance has no counts for the users whose limit could decrease."
	case hours.First.Equal(hours.Last):
		return fmt.Sprintf(
			"The recorded traffic covers only the hour that starts at %s.",
			textfmt.FormatTime(hours.First),
		)
	}
	return fmt.Sprintf(
		"The recorded traffic covers the hours from %s to %s.",
		textfmt.FormatTime(hours.First),
		textfmt.FormatTime(hours.Last),
	)
}

// checkCoverage returns a warning if hours is shorter than minRepresentativeSpan, so that a reduction evaluated on few
// counts does not appear safe.
func checkCoverage(subject string, hours usage.TimeRange) []Finding {
	if !hours.First.IsZero() && hours.Last.Add(time.Hour).Sub(hours.First) >= minRepresentativeSpan {
		return nil
	}
	return []Finding{{
		Summary: "Insufficient recorded traffic to evaluate this change",
		Detail: fmt.Sprintf("%s can reduce a limit. %s The instance clears its counts daily, so this change may "+
			"throttle traffic that is not recorded.", subject, formatCoverage(hours)),
	}}
}

func newUnknownImpactWarning(target string, limit int64) Finding {
	detail := fmt.Sprintf("The instance counts requests only under a rule, and it has none for %s, so there are "+
		"no counts to evaluate.", target)
	if limit < highLimitThreshold {
		detail += " To measure first, start with a high limit and reduce it after a day."
	}
	return Finding{Summary: "Impact of a new limit is unknown", Detail: detail}
}

func newRoleMatchingWarnings(subject string, impacts []userImpact) []Finding {
	if len(impacts) == 0 {
		return nil
	}
	return []Finding{{
		Summary: fmt.Sprintf("%s depends on how the instance matches roles", subject),
		Detail: "ServiceNow does not document whether signed-in users match a rule for the role public, or " +
			"whether the role admin matches every role rule. If they do, " +
			"these users get a limit below their peak:\n\n" +
			textfmt.FormatList(impacts, maxExamples, formatPeakAndLimit),
	}}
}

func newUnlimitedWarnings(summaryPrefix, condition string, unlimited []userImpact) []Finding {
	if len(unlimited) == 0 {
		return nil
	}
	list := textfmt.FormatList(unlimited, maxExamples, func(e userImpact) string {
		return formatPeak(e) + " on " + e.change.endpoint.Canonical
	})
	return []Finding{{
		Summary: fmt.Sprintf("%s %s with no limit", summaryPrefix, textfmt.Pluralize(countUsers(unlimited), "user")),
		Detail: fmt.Sprintf("No rule will apply to these recorded callers%s:\n\n%s\n\nTheir requests will no longer "+
			"be counted, so a later plan has less evidence for a new limit. Deleting a rule also deletes its counts "+
			"immediately.",
			condition, list),
	}}
}

func newCallerLimitWarnings(subject string, reductions []userImpact) []Finding {
	if len(reductions) == 0 {
		return nil
	}
	list := textfmt.FormatList(reductions, maxExamples, func(e userImpact) string {
		return fmt.Sprintf("%d requests per hour on %s", e.newLimit(), e.change.endpoint.Canonical)
	})
	return []Finding{{
		Summary: subject + " would limit Terraform's own user",
		Detail: fmt.Sprintf("Terraform signs in as %q, who would get:\n\n%s\n\nWhen that limit is exhausted, runs "+
			"can wait up to an hour, including a run that would increase it. To prevent that, give this user a high "+
			"single-user limit.",
			reductions[0].peak.User.Label(), list),
	}}
}

func formatRule(rule ratelimit.Rule) string {
	if rule.ID == "" {
		return fmt.Sprintf("the rule on %s for %s, which has been deleted", rule.Endpoint.Canonical, rule.Audience)
	}
	limit := fmt.Sprint("limit ", rule.Limit)
	if !rule.Active {
		limit += ", inactive"
	}
	return fmt.Sprintf(
		"%s on %s for %s, %s%s",
		rule,
		rule.Endpoint.Canonical,
		rule.Audience,
		limit,
		formatAudit(rule.Audit),
	)
}

// FormatRules returns a bulleted list of up to maxListedRules rules.
func FormatRules(rules []ratelimit.Rule) string {
	return textfmt.FormatList(rules, maxListedRules, formatRule)
}

// FormatUsers returns a bulleted list of up to maxExamples users.
func FormatUsers(users []ratelimit.Principal) string {
	return textfmt.FormatList(users, maxExamples, ratelimit.LabelOf)
}
