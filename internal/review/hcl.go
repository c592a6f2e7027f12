package review

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var hclIdentifierPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// formatHCLKey returns name as an HCL object key, quoted unless it is a valid identifier and not a keyword.
func formatHCLKey(name string) string {
	if hclIdentifierPattern.MatchString(name) && !slices.Contains([]string{"for", "null", "true", "false"}, name) {
		return name
	}
	return QuoteHCL(name)
}

// QuoteHCL returns text as an HCL string literal. It escapes template sequences, and avoids the escapes that only Go
// supports.
func QuoteHCL(text string) string {
	var quoted strings.Builder
	for _, r := range strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text) {
		switch {
		case r == '"', r == '\\':
			quoted.WriteString(`\` + string(r))
		case !unicode.IsPrint(r):
			fmt.Fprintf(&quoted, `\U%08x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// formatHCLMap returns limits as a single-line HCL object, sorted by key.
func formatHCLMap(limits map[string]int64) string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(limits)) {
		entries = append(entries, fmt.Sprintf("%s = %d", formatHCLKey(key), limits[key]))
	}
	return "{ " + strings.Join(entries, ", ") + " }"
}
