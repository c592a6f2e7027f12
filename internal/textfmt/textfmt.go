// Package textfmt formats counts and truncated lists for diagnostics. It imports only the standard library.
package textfmt

import (
	"fmt"
	"strings"
	"time"
)

// Pluralize returns count followed by noun, with the suffix "s" unless count is 1: "1 rule", "3 rules".
func Pluralize[N ~int | ~int64](count N, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// FormatList returns a line "  - ITEM" for each of the first maxItems items, and a line "  - and N more" if it omits
// any. It calls format only for the items that it includes.
func FormatList[T any](items []T, maxItems int, format func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	return "  - " + strings.Join(truncate(items, maxItems, format), "\n  - ")
}

// FormatInlineList is like [FormatList], but returns one line: "a, b, and 3 more", or "a and 3 more" if maxItems is 1.
func FormatInlineList[T any](items []T, maxItems int, format func(T) string) string {
	separator := ", "
	if maxItems == 1 {
		separator = " "
	}
	return strings.Join(truncate(items, maxItems, format), separator)
}

// truncate formats the first maxItems items, and appends "and N more" if it omits any.
func truncate[T any](items []T, maxItems int, format func(T) string) []string {
	var texts []string
	for _, item := range items[:min(len(items), maxItems)] {
		texts = append(texts, format(item))
	}
	if omittedCount := len(items) - maxItems; omittedCount > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", omittedCount))
	}
	return texts
}

// FormatTime returns at in RFC 3339 format and UTC.
func FormatTime(at time.Time) string { return at.UTC().Format(time.RFC3339) }
