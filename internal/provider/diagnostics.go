package provider

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// maxValueLength is the maximum number of characters of one value that a diagnostic shows.
const maxValueLength = 300

// valuePattern matches a quoted string or a sequence of non-space characters.
var valuePattern = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|[^\s"]+`)

// formatErrorDetail returns a diagnostic's detail for err: its message, followed by each applicable hint.
func formatErrorDetail(err error) string {
	return joinParagraphs(
		formatError(err),
		getChangeHint(err),
		getPartialApplyHint(err),
		getHistoryErrorHint(err),
		getAnalyticsErrorHint(err),
		getRequestHint(err),
		getRetryHint(err),
	)
}

var joinParagraphs = review.JoinParagraphs

// formatError returns the message of err as a sentence, with long values truncated. It does not capitalize a leading
// attribute name, or add a period after a list.
func formatError(err error) string {
	text := truncateValues(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "the operation was interrupted"))
	if word, _, _ := strings.Cut(text, " "); !strings.Contains(word, "_") {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	if endsInList := strings.Contains(text, "\n  "); endsInList {
		return text
	}
	return strings.TrimSuffix(text, ".") + "."
}

// truncateValues truncates each value in text to maxValueLength characters, followed by "...".
func truncateValues(text string) string {
	return valuePattern.ReplaceAllStringFunc(text, func(value string) string {
		if utf8.RuneCountInString(value) <= maxValueLength {
			return value
		}
		truncated := fmt.Sprintf("%.*s...", maxValueLength, value)
		if strings.HasPrefix(value, `"`) {
			truncated += `"`
		}
		return truncated
	})
}

// addError adds err to diags under summary. It does nothing if err is nil.
func addError(diags *diag.Diagnostics, summary string, err error) {
	if err != nil {
		diags.AddError(summary, formatErrorDetail(err))
	}
}

// addFindings adds each finding to diags, as an error if it fails the plan and otherwise as a warning.
func addFindings(diags *diag.Diagnostics, findings ...review.Finding) {
	for _, finding := range findings {
		summary, detail := truncateValues(finding.Summary), truncateValues(finding.Detail)
		if finding.Cause != nil {
			detail = joinParagraphs(formatErrorDetail(finding.Cause), detail)
		}
		if finding.IsError {
			diags.AddError(summary, detail)
		} else {
			diags.AddWarning(summary, detail)
		}
	}
}
