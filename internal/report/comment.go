package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Size limits of a comment, in bytes. MinCommentBytes holds the text that is never omitted.
const (
	DefaultCommentBytes = 60_000
	MinCommentBytes     = 1_000
)

const nothingReviewed = "No rate limit change was reviewed"

// ReviewFile is the name and the content of a review file.
type ReviewFile struct {
	Name  string
	Lines []ReviewLine
}

// FormatComment returns the Markdown of a pull request comment about files. The result has at most maxBytes, which must
// be at least [MinCommentBytes].
func FormatComment(files []ReviewFile, maxBytes int) string {
	reviews := mergeByInstance(files)
	if len(reviews) == 0 {
		return "### " + nothingReviewed + "\n"
	}

	document := commentDocument{header: formatOverview(reviews), footer: formatLegend(reviews)}
	emptyFiles := section{priority: headingPriority}
	for _, file := range files {
		if len(file.Lines) == 0 {
			emptyFiles.rows = append(
				emptyFiles.rows,
				fmt.Sprintf("- %s in %s.\n", nothingReviewed, formatCode(file.Name)),
			)
		}
	}
	document.sections = append(document.sections, emptyFiles)

	var lists endpointLists
	for _, r := range reviews {
		document.sections = append(document.sections, newInstanceHeading(r, len(reviews) > 1))
		document.sections = append(document.sections, newInstanceSections(r, &lists)...)
	}
	document.sections = append(document.sections, lists.newSections()...)
	return document.formatWithin(maxBytes)
}

// mergeByInstance returns one review for each instance in files, with the most severe verdict first.
func mergeByInstance(files []ReviewFile) []*instanceReview {
	linesByInstance := map[string][]ReviewLine{}
	for _, file := range files {
		for _, line := range file.Lines {
			linesByInstance[line.Instance] = append(linesByInstance[line.Instance], line)
		}
	}
	var reviews []*instanceReview
	for instance, lines := range linesByInstance {
		reviews = append(reviews, newInstanceReview(instance, lines))
	}
	slices.SortFunc(reviews, func(a, b *instanceReview) int {
		return cmp.Or(compareSeverity(b.verdict, a.verdict), strings.Compare(a.instance, b.instance))
	})
	return reviews
}

// formatLegend returns the explanation of the tables, for a reader who has not read the manual.
func formatLegend(reviews []*instanceReview) string {
	legend := "Limits are requests per hour, for each user on each endpoint. Requests above a limit are rejected " +
		"with HTTP 429."
	addsOrRemovesRule := func(r *instanceReview) bool {
		return slices.ContainsFunc(
			r.changes,
			func(c LimitChange) bool { return c.OldLimit == nil || c.NewLimit == nil },
		)
	}
	if slices.ContainsFunc(reviews, addsOrRemovesRule) {
		legend += " A user with no rule gets the limit of their role, or else the limit for all users, " +
			"or else no limit."
	}
	return "> " + legend + "\n"
}
