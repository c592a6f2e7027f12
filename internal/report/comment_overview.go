package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// verdictStyle is the rank and the presentation of a verdict.
type verdictStyle struct {
	severity    int
	icon, words string
	// explanation describes the verdict for an approver.
	explanation string
}

const warningIcon = "⚠️"

var verdictStyles = map[review.Outcome]verdictStyle{
	review.NoReduction: {0, "ℹ️", "No limit is reduced", "No user's limit is reduced, so no traffic was checked."},
	review.Passed:      {1, "✅", "Check passed", "Every recorded caller's busiest hour fits in their reduced limit."},
	review.NotEvaluated: {
		2,
		"❓",
		"Not checked",
		"The plan succeeds, but it may throttle callers: a change was not checked against traffic.",
	},
	review.Accepted: {
		3, warningIcon, "Throttling accepted",
		"The plan succeeds, and sets limits below what callers have needed. Approve it only if that is intended.",
	},
	review.Failed: {4, "❌", "Check failed", "Terraform will not apply this change as it is."},
}

func compareSeverity(a, b review.Outcome) int {
	return cmp.Compare(verdictStyles[a].severity, verdictStyles[b].severity)
}

// formatOverview returns the comment's first line and first paragraph. reviews[0] has the most severe verdict.
func formatOverview(reviews []*instanceReview) string {
	sentences := []string{verdictStyles[reviews[0].verdict].explanation}
	var (
		kindCounts               [changeKindCount]int
		driftCount, destroyCount int
		largestIncrease          *LimitChange
	)
	for _, r := range reviews {
		destroyCount += r.destroyCount
		for _, change := range r.changes {
			kindCounts[change.classify()]++
			if change.IsDrift {
				driftCount++
			}
			if change.classify() == increase &&
				(largestIncrease == nil || change.computeFactor() > largestIncrease.computeFactor()) {
				largestIncrease = &change
			}
		}
	}
	if destroyCount > 0 {
		sentences = append(sentences, fmt.Sprintf("The plan **destroys %s**.", formatCount(destroyCount, "resource")))
	}
	if driftCount > 0 {
		sentences = append(sentences,
			fmt.Sprintf("The plan **reverts %s made outside Terraform**.", formatCount(driftCount, "change")))
	}

	var counts []string
	for kind, count := range kindCounts {
		if count == 0 {
			continue
		}
		text := formatCount(count, changeKindNames[kind].noun)
		if changeKind(kind) == increase && count > 1 {
			text += " (largest: " + largestIncrease.formatEffect() + ")"
		}
		counts = append(counts, text)
	}
	if len(counts) > 1 || kindCounts[increase] > 1 { // otherwise the totals would repeat the table
		sentences = append(sentences, "In total: "+strings.Join(counts, ", ")+".")
	}
	return "### " + formatVerdict(reviews...) + "\n\n" + strings.Join(sentences, " ") + "\n"
}

// formatVerdict returns the verdict of reviews[0] in words, and the totals of reviews.
func formatVerdict(reviews ...*instanceReview) string {
	var changeCount, throttledCount lowerBound
	blockCount, hasKind := 0, map[changeKind]bool{}
	for _, r := range reviews {
		changeCount, throttledCount = changeCount.add(r.changeCount), throttledCount.add(r.throttledCount)
		blockCount += len(r.blocks)
		for _, change := range r.changes {
			hasKind[change.classify()] = true
		}
	}
	verdict := reviews[0].verdict
	style, auxiliary := verdictStyles[verdict], " "
	switch {
	case verdict == review.Failed:
		auxiliary = " would be "
	case verdict == review.NoReduction && hasKind[removal]:
		style.icon, style.words = warningIcon, "Limits removed"
	case verdict == review.NoReduction && hasKind[increase]:
		style.words = "Limits increased"
	}

	changed := changeCount.format("rate limit") + auxiliary + "changed"
	throttled := throttledCount.format("caller") + auxiliary + "throttled"
	switch {
	case throttledCount.value > 0:
	case verdict == review.Failed: // the plan may have failed before the gate
		throttled = "no throttled caller found"
	case verdict == review.NotEvaluated:
		throttled = "unknown number of callers throttled"
	default:
		throttled = "no recorded caller throttled"
	}
	totals := []string{changed, throttled}
	if blockCount > 0 {
		totals = append(totals, formatCount(blockCount, "emergency block")+auxiliary+"ended")
		if compareSeverity(verdict, review.Accepted) < 0 {
			style.icon = warningIcon
		}
	}
	return fmt.Sprintf("%s %s: %s", style.icon, style.words, strings.Join(totals, ", "))
}

func (b lowerBound) format(noun string) string {
	switch {
	case !b.isInexact:
		return formatCount(b.value, noun)
	case b.value == 0:
		return "unknown number of " + noun + "s"
	default:
		return "at least " + formatCount(b.value, noun)
	}
}

// newInstanceHeading returns the heading of r's sections. If hasVerdict is true, it includes the instance's verdict.
func newInstanceHeading(r *instanceReview, hasVerdict bool) section {
	heading := "#### Instance " + formatCode(r.instance) + "\n"
	if r.instance == "" {
		heading = "#### Unknown instance\n"
	}
	if hasVerdict {
		heading = "---\n\n" + heading + "\n" + formatVerdict(r) + ".\n"
	}
	return section{priority: headingPriority, rows: []string{heading}}
}
