package report

import (
	"strconv"
	"strings"
	"unicode"
)

// escapeNonPrinting returns name with each character that could hide or reorder text as a Go escape sequence.
func escapeNonPrinting(name string) string {
	var escaped strings.Builder
	for _, r := range name {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}
