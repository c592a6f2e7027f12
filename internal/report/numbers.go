package report

import (
	"strconv"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// formatInteger returns n with thousands separators: "12,000".
func formatInteger[N ~int | ~int64](n N) string {
	text := strconv.FormatInt(int64(n), 10)
	for i := len(text) - 3; i > strings.Count(text, "-"); i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// formatCount is like [textfmt.Pluralize], with thousands separators.
func formatCount[N ~int | ~int64](count N, noun string) string {
	_, plural, _ := strings.Cut(textfmt.Pluralize(count, noun), " ")
	return formatInteger(count) + " " + plural
}
