package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Maximum number of characters shown of a name, and of a message.
const (
	maxNameLength    = 200
	maxMessageLength = 1000
)

// formatCode returns name as a code span, in which no forge creates a link, a mention or HTML. A backtick or a
// non-printing character, which could end the span or hide text, is written as a Go escape sequence.
func formatCode(name string) string {
	span := strings.ReplaceAll(escapeNonPrinting(truncateText(name, maxNameLength)), "`", `\x60`)
	if strings.TrimSpace(span) == "" {
		span = strconv.Quote(span)
	}
	return "`" + span + "`"
}

func truncateText(text string, maxLength int) string {
	if truncated := fmt.Sprintf("%.*s", maxLength, text); len(truncated) < len(text) {
		return truncated + "…"
	}
	return text
}

var (
	// tokenPattern matches a quoted string, an endpoint, an argument or a word.
	tokenPattern = regexp.MustCompile(`"[^"]*"\S*|[A-Z]+ /\S*|\w+ = \S+|\S+`)
	// plainWordPattern matches a word or a number that has no meaning in Markdown or to a forge.
	plainWordPattern = regexp.MustCompile(`^\(?([A-Za-z]+(['-][A-Za-z]+)*|[0-9]+%?)\)?$`)
)

// formatMessage returns a diagnostic's text, which may contain names, with every token but a plain word in a code span.
// Backslash escapes are not sufficient, because forges detect mentions and links after they parse Markdown. The result
// must not start a line, where a number would start a list.
func formatMessage(message string) string {
	tokens := tokenPattern.FindAllString(truncateText(message, maxMessageLength), -1)
	for i, token := range tokens {
		word := token
		if last := len(token) - 1; last > 0 && strings.IndexByte(".,;:", token[last]) >= 0 {
			word = token[:last]
		}
		if !plainWordPattern.MatchString(word) {
			tokens[i] = formatCode(word) + token[len(word):]
		}
	}
	return strings.Join(tokens, " ")
}

// cellEscaper escapes a pipe, which ends a table cell even inside a code span. Parsers disagree on whether a preceding
// backslash cancels that escape, so such a backslash is written as a Go escape sequence.
var cellEscaper = strings.NewReplacer(`\|`, `\x5c\|`, `|`, `\|`)

// formatTableRow returns one line of a table. cells are Markdown.
func formatTableRow(cells ...string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString("| " + cellEscaper.Replace(cell) + " ")
	}
	return row.String() + "|\n"
}

// formatTableHeader returns the first two lines of a table. A title that ends in ":" aligns its column to the right.
func formatTableHeader(titles ...string) string {
	names, delimiters := make([]string, len(titles)), make([]string, len(titles))
	for i, title := range titles {
		names[i] = strings.TrimSuffix(title, ":")
		delimiters[i] = ":--"
		if names[i] != title {
			delimiters[i] = "--:"
		}
	}
	return formatTableRow(names...) + formatTableRow(delimiters...)
}

// formatDetails returns a collapsed element with the Markdown body. summary must not contain a name.
func formatDetails(summary, body string) string {
	return "<details><summary>" + summary + "</summary>\n\n" + body + "\n</details>\n"
}
