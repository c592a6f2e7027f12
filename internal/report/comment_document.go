package report

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// priority orders sections for truncation. Rows with a higher value are omitted first.
type priority int

const (
	headingPriority priority = iota
	errorPriority
	impactPriority // throttled callers, ended blocks and unchecked reductions
	driftPriority
	changePriority
	evidencePriority
	warningPriority
	endpointListPriority
)

// maxExpandedRows is the number of rows of a section that are visible before the reader expands it.
const maxExpandedRows = 10

// section is a titled table or list. It is not printed if it has no rows.
type section struct {
	priority priority
	// title is a paragraph of Markdown, or the summary of the collapsed element if isCollapsed is true.
	title       string
	isCollapsed bool
	// tableHeader is empty for a list.
	tableHeader string
	// rows are lines of Markdown, with the most important first.
	rows []string
}

// format returns the section with its first rowCount rows.
func (s section) format(rowCount int) string {
	formatRows := func(rows []string) string { return s.tableHeader + strings.Join(rows, "") }
	rows := s.rows[:rowCount]
	if s.isCollapsed {
		return formatDetails(s.title, formatRows(rows))
	}
	var text string
	if s.title != "" {
		text = s.title + "\n\n"
	}
	if len(rows) <= maxExpandedRows+1 { // collapsing one row saves no space
		return text + formatRows(rows)
	}
	expanded, collapsed := rows[:maxExpandedRows], rows[maxExpandedRows:]
	return text + formatRows(expanded) + "\n" +
		formatDetails(formatCount(len(collapsed), "more row"), formatRows(collapsed))
}

// commentDocument is a comment before truncation. Its header and footer are always printed.
type commentDocument struct {
	header, footer string
	sections       []section
}

// formatWithin returns the document with as many rows as fit in maxBytes. Sections with equal priority lose their last
// rows first, so that a long table does not displace a short one.
func (d commentDocument) formatWithin(maxBytes int) string {
	type rowPosition struct{ sectionIndex, rowIndex int }
	var positions []rowPosition
	for i, s := range d.sections {
		for j := range s.rows {
			positions = append(positions, rowPosition{i, j})
		}
	}
	slices.SortFunc(positions, func(a, b rowPosition) int {
		return cmp.Or(
			cmp.Compare(d.sections[a.sectionIndex].priority, d.sections[b.sectionIndex].priority),
			cmp.Compare(a.rowIndex, b.rowIndex),
			cmp.Compare(a.sectionIndex, b.sectionIndex),
		)
	})

	formatOmitting := func(omittedCount int) string {
		rowCounts := make([]int, len(d.sections))
		for _, position := range positions[:len(positions)-omittedCount] {
			rowCounts[position.sectionIndex]++
		}
		return d.format(rowCounts, omittedCount)
	}
	// The complete document has no notice of omission, so it can be shorter than one that omits a row.
	if text := formatOmitting(0); len(text) <= maxBytes {
		return text
	}
	return formatOmitting(sort.Search(len(positions), func(n int) bool { return len(formatOmitting(n)) <= maxBytes }))
}

// format returns the document with the first rowCounts[i] rows of section i.
func (d commentDocument) format(rowCounts []int, omittedCount int) string {
	blocks := []string{d.header}
	if omittedCount > 0 {
		blocks = append(blocks, fmt.Sprintf("*To fit its size limit, this comment omits %s, least important first. "+
			"The plan shows every limit.*\n", formatCount(omittedCount, "row")))
	}
	for i, s := range d.sections {
		if rowCounts[i] > 0 {
			blocks = append(blocks, s.format(rowCounts[i]))
		}
	}
	return strings.Join(append(blocks, d.footer), "\n")
}
