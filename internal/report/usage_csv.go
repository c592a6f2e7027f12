package report

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// WriteUsageCSV writes a header and one row for each caller in selection and day with recorded traffic.
func WriteUsageCSV(w io.Writer, selection analysis.Selection) error {
	writer := csv.NewWriter(w)
	// The writer retains its first error, which is returned below.
	_ = writer.Write([]string{
		"day", "user", "user_id", "endpoint", "peak_demand", "peak_hour", "violations", "requests_per_hour", "excluded",
	})
	for _, c := range selection.Callers {
		user, userID, endpoint := formatCSVText(c.User.Label()), formatCSVText(c.User.ID), formatCSVText(c.Endpoint)
		for _, entry := range c.Days {
			var limit string
			if entry.HasLimit {
				limit = strconv.Itoa(int(entry.Limit))
			}
			_ = writer.Write([]string{
				entry.Date().String(), user, userID, endpoint, strconv.FormatInt(entry.Requests, 10),
				textfmt.FormatTime(entry.PeakHour()), strconv.FormatInt(entry.Violations, 10), limit,
				strconv.FormatBool(c.IsExcluded(entry.Date())),
			})
		}
	}
	writer.Flush()
	return writer.Error()
}

// formulaPattern matches the start of a formula in a cell. A spreadsheet in a locale whose list separator is the
// semicolon also starts a cell after each semicolon.
var formulaPattern = regexp.MustCompile(`(^|;)([\pZ"]*[-=+@－＝＋＠])`)

// formatCSVText returns name with an apostrophe before anything that a spreadsheet would evaluate.
func formatCSVText(name string) string {
	return formulaPattern.ReplaceAllString(escapeNonPrinting(name), "$1'$2")
}
