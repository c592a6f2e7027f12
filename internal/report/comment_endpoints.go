package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const (
	// maxInlineNames is the maximum number of endpoints that a row names.
	maxInlineNames = 2
	// maxSummaryNames is the maximum number of tables or paths in the summary of a list.
	maxSummaryNames = 10
)

// endpointLists numbers the sets of endpoints that are too long for a row, so that each is printed once, at the end of
// the comment. The zero value is empty.
type endpointLists struct {
	sets            [][]string
	referencesByKey map[string]string
}

// format returns Markdown that names endpoints or, if there are many, refers to their list.
func (l *endpointLists) format(endpoints []string) string {
	endpoints = slices.Compact(slices.Sorted(slices.Values(endpoints)))
	if len(endpoints) == 0 {
		return "Unknown endpoint"
	}
	if len(endpoints) <= maxInlineNames {
		return textfmt.FormatInlineList(endpoints, maxInlineNames, formatCode)
	}

	key := fmt.Sprintf("%q", endpoints)
	if _, exists := l.referencesByKey[key]; !exists {
		if l.referencesByKey == nil {
			l.referencesByKey = map[string]string{}
		}
		l.sets = append(l.sets, endpoints)
		l.referencesByKey[key] = fmt.Sprintf("%s (list %d)", formatCount(len(endpoints), "endpoint"), len(l.sets))
	}
	return l.referencesByKey[key]
}

// listTablesOrPaths returns the distinct table names of endpoints, using the path of an endpoint that has no table.
func listTablesOrPaths(endpoints []string) []string {
	var names []string
	for _, text := range endpoints {
		endpoint := ratelimit.ParseStoredEndpoint(text)
		_, path, _ := strings.Cut(text, " ")
		names = append(names, cmp.Or(endpoint.Table, endpoint.ImportSetTable, path))
	}
	return sortDistinct(names, strings.Compare)
}

// newSections returns a section that summarizes the lists, followed by a collapsed section for each.
func (l *endpointLists) newSections() []section {
	sections := []section{{priority: changePriority, title: "**Endpoint lists**"}}
	for i, endpoints := range l.sets {
		sections[0].rows = append(sections[0].rows, fmt.Sprintf("- List %d covers %s.\n", i+1,
			textfmt.FormatInlineList(listTablesOrPaths(endpoints), maxSummaryNames, formatCode)))
		s := section{
			priority: endpointListPriority, isCollapsed: true,
			title: fmt.Sprintf("List %d: %s", i+1, formatCount(len(endpoints), "endpoint")),
		}
		for _, endpoint := range endpoints {
			s.rows = append(s.rows, "- "+formatCode(endpoint)+"\n")
		}
		sections = append(sections, s)
	}
	return sections
}
