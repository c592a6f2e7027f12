package review

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const (
	// maxTableRows and maxTableBytes keep a diagnostic within the size limit of a pull request comment.
	maxTableRows  = 200
	maxTableBytes = 18_000
)

// impactTable is a list of user impacts, truncated to fit in a diagnostic.
type impactTable struct {
	rows         []Row
	omittedCount int
}

func newImpactTable(impacts []userImpact, maxRows int, labels *ratelimit.Labeler) impactTable {
	var t impactTable
	for _, e := range impacts[:min(len(impacts), maxRows)] {
		t.rows = append(t.rows, newRow(e, labels))
	}
	t.omittedCount = countRows(impacts) - len(t.rows)
	for len(t.rows) > 1 && len(t.String()) > maxTableBytes {
		rowCount := len(t.rows) * 9 / 10
		t.rows, t.omittedCount = t.rows[:rowCount], countRows(impacts)-rowCount
	}
	return t
}

// String returns the aligned table. Lines are indented so that Terraform does not wrap them.
func (t impactTable) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	writeRow := func(cells ...string) { _, _ = fmt.Fprintln(columns, "  "+strings.Join(cells, "\t")) } // cannot fail
	writeRow("USER", "ENDPOINT", "PEAK", "HOUR", "OLD LIMIT", "NEW LIMIT")
	for _, row := range t.rows {
		writeRow(
			row.User,
			row.Endpoint,
			fmt.Sprint(row.Peak),
			textfmt.FormatTime(row.Hour),
			formatLimit(row.OldLimit),
			formatLimit(row.NewLimit),
		)
	}
	_ = columns.Flush()
	if t.omittedCount > 0 {
		fmt.Fprintf(&text, "  and %s", textfmt.Pluralize(t.omittedCount, "more row"))
	}
	return strings.TrimRight(text.String(), "\n")
}

func formatLimit(limit *int64) string {
	if limit == nil {
		return "none"
	}
	return fmt.Sprint(*limit)
}
