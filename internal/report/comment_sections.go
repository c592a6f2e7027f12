package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// newInstanceSections returns the sections about r in the order of printing. It adds long lists of endpoints to lists.
func newInstanceSections(r *instanceReview, lists *endpointLists) []section {
	return slices.Concat(
		[]section{
			newMessageSection(errorPriority, "Why the plan failed", "Error", r.errors),
			newThrottledSection("**Callers that would be throttled.** "+
				"The new limit is below what they needed in their busiest recorded hour.", r.rejected),
			newThrottledSection("**Callers that will be throttled.** "+
				"The new limit is below what they needed in their busiest recorded hour, and the plan allows that.",
				r.accepted),
			newBlockSection(r),
		},
		newChangeSections(r.changes, lists),
		[]section{
			newEndpointSection(changePriority, "**Reviewed by an earlier release,** which does not list the limits.",
				r.endpointsByLegacyVerdict, lists),
			newEndpointSection(
				impactPriority,
				"**Unchecked changes.** They may throttle callers that are not listed here.",
				r.endpointsByUncheckedReason,
				lists,
			),
			newEndpointSection(evidencePriority, "**Evidence for the reductions**", r.endpointsByEvidence, lists),
			newClosestSection(r.closest),
			newMessageSection(warningPriority, "Other notes from the plan", "Warning", r.warnings),
		},
	)
}

func newMessageSection(rank priority, title, label string, messages []string) section {
	s := section{priority: rank, title: "**" + title + "**"}
	for _, message := range messages {
		s.rows = append(s.rows, fmt.Sprintf("- %s: %s\n", label, formatMessage(message)))
	}
	return s
}

// newEndpointSection returns a list with one item for each key of endpointsByText, which is Markdown.
func newEndpointSection(
	rank priority,
	title string,
	endpointsByText map[string][]string,
	lists *endpointLists,
) section {
	s := section{priority: rank, title: title}
	for _, text := range listSortedKeys(endpointsByText) {
		s.rows = append(s.rows, fmt.Sprintf("- %s — %s\n", lists.format(endpointsByText[text]), text))
	}
	return s
}

func newThrottledSection(title string, callers []Caller) section {
	return newCallerSection(impactPriority, title, "Over by:", callers, func(c Caller) string {
		return "**" + formatInteger(c.computeExcess()) + "**"
	})
}

func newClosestSection(callers []Caller) section {
	return newCallerSection(evidencePriority, "**Callers closest to their new limit**", "Used:", callers,
		func(c Caller) string { return formatInteger(int64(math.Floor(c.computeUtilization()*100+1e-9))) + "%" })
}

// newCallerSection returns a table of callers. formatMargin returns the cell that compares a peak with the new limit.
func newCallerSection(
	rank priority, title, marginTitle string, callers []Caller, formatMargin func(Caller) string,
) section {
	s := section{priority: rank, title: title, tableHeader: formatTableHeader(
		"Caller", "Endpoint", "Limit:", "Peak:", marginTitle, "When (UTC)",
	)}
	for _, c := range callers {
		s.rows = append(s.rows, formatTableRow(
			formatCode(c.User), formatCode(c.Endpoint), formatTransition(c.OldLimit, c.NewLimit),
			formatInteger(c.Peak), formatMargin(c), c.Hour.UTC().Format(time.DateOnly+" 15:04"),
		))
	}
	return s
}

// formatTransition returns the old and the new effective limit of a user.
func formatTransition(oldLimit, newLimit *int64) string {
	return formatLimit(oldLimit, "none") + " → " + formatLimit(newLimit, "none")
}

func newBlockSection(r *instanceReview) section {
	verb := "ends"
	if r.verdict == review.Failed {
		verb = "would end"
	}
	s := section{
		priority: impactPriority,
		title: fmt.Sprintf("**Emergency blocks that this change %s.** These limits were reduced outside "+
			"Terraform, and they are rejecting requests now.", verb),
		tableHeader: formatTableHeader("Caller", "Endpoint", "Limit:", "Rejected in this hour and the last:"),
	}
	for _, b := range r.blocks {
		s.rows = append(s.rows, formatTableRow(
			formatCode(b.User), formatCode(b.Endpoint), formatTransition(b.OldLimit, b.NewLimit),
			formatInteger(b.Violations),
		))
	}
	return s
}

// newChangeSections returns a table of reverted drift, followed by a table for each kind of the other changes.
func newChangeSections(changes []LimitChange, lists *endpointLists) []section {
	header := formatTableHeader("Applies to", "Endpoint", "Old limit:", "New limit:", "Change")
	sections := []section{{
		priority: driftPriority, tableHeader: header,
		title: "**Reverted drift.** These rules were changed outside Terraform, and the plan reverts them.",
	}}
	for _, names := range changeKindNames {
		sections = append(
			sections,
			section{priority: changePriority, title: "**" + names.title + "**", tableHeader: header},
		)
	}

	groupsBySection := make([][]changeGroup, len(sections))
	for _, group := range groupChanges(changes) {
		index := 0
		if !group.IsDrift {
			index = 1 + int(group.classify())
		}
		groupsBySection[index] = append(groupsBySection[index], group)
	}
	for i, groups := range groupsBySection { // in the order of printing, in which lists are numbered
		for _, group := range groups {
			sections[i].rows = append(sections[i].rows, formatTableRow(
				formatAudience(group.Audience), lists.format(group.endpoints),
				formatLimit(group.OldLimit, "no rule"), formatLimit(group.NewLimit, "no rule"), group.formatEffect(),
			))
		}
	}
	return sections
}
