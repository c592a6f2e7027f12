package servicenow

import (
	"encoding/json"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// maxExcerptLength is the maximum length of server-supplied text in a message, in characters.
const maxExcerptLength = 500

// A custom value is redacted as a whole word from minWordSecretLength bytes, and anywhere from
// minSubstringSecretLength.
const (
	minWordSecretLength      = 4
	minSubstringSecretLength = 8
)

var (
	wordPattern = regexp.MustCompile(`\w`)
	// authSchemePattern matches "SCHEME CREDENTIAL". An unknown scheme requires at least 8 credential characters.
	authSchemePattern = regexp.MustCompile(`(?i)^(?:(?:bearer|basic) +(.+)|[\w-]+ +(\S{8,}))$`)
	jsonEscapePattern = regexp.MustCompile(`\\u[0-9a-fA-F]{4}|\\/`)
)

// redactor removes secrets from errors and logs, because servers can echo a request.
type redactor struct {
	mu             sync.Mutex
	encodedSecrets map[string]bool
	replacer       *strings.Replacer // built lazily
	wordPatterns   []*regexp.Regexp
}

func newRedactor(values ...string) *redactor {
	r := &redactor{encodedSecrets: map[string]bool{}}
	r.addSecrets(values...)
	return r
}

func (r *redactor) addSecrets(values ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range values {
		if value == "" || r.encodedSecrets[value] {
			continue
		}
		for _, encoding := range listEncodings(value) {
			r.encodedSecrets[encoding] = true
		}
		r.replacer = nil
	}
}

// addCustomValues registers values of custom headers or token parameters, which may or may not be secrets. Redacting
// every occurrence of a short value such as "1" would make messages unreadable.
func (r *redactor) addCustomValues(values ...string) {
	for _, value := range values {
		switch {
		case len(value) >= minSubstringSecretLength:
			r.addSecrets(value)
		case len(value) >= minWordSecretLength:
			r.addWord(value)
		}
	}
}

// addWord registers value for redaction where it is not part of a longer word.
func (r *redactor) addWord(value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, encoding := range listEncodings(value) {
		start, end := "()", ""
		if wordPattern.MatchString(encoding[:1]) {
			start = `(\b|%[0-9A-Fa-f]{2}|\\[nrt])` // an escaped separator also ends the previous word
		}
		if wordPattern.MatchString(encoding[len(encoding)-1:]) {
			end = `\b`
		}
		literal := regexp.QuoteMeta(string([]rune(encoding))) // a pattern must be valid UTF-8
		r.wordPatterns = append(r.wordPatterns, regexp.MustCompile(start+literal+end))
	}
}

// addHeaders registers each value in headers, and also its credential if it has an authentication scheme.
func (r *redactor) addHeaders(headers http.Header) {
	for name := range headers {
		value := headers.Get(name)
		r.addCustomValues(value, authSchemePattern.ReplaceAllString(value, "$1$2"))
	}
}

// listEncodings returns value as plain text and as encoded in a URL path, a form, HTML, JSON and a Go string literal.
func listEncodings(value string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	inJSON, _ := json.Marshal(value) // cannot fail for a string
	inGo := unquote(strconv.Quote(value))
	return []string{
		value, url.PathEscape(value), url.QueryEscape(value), html.EscapeString(value),
		unquote(string(inJSON)), inGo, strings.ReplaceAll(inGo, "/", `\/`),
	}
}

func (r *redactor) redact(text string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.replacer == nil {
		// Sort by descending length: one secret may be a prefix of another, and the Replacer uses the first match.
		longestFirst := slices.SortedFunc(maps.Keys(r.encodedSecrets), func(a, b string) int { return len(b) - len(a) })
		var pairs []string
		for _, encoding := range longestFirst {
			pairs = append(pairs, encoding, "[redacted]")
		}
		r.replacer = strings.NewReplacer(pairs...)
	}
	text = r.replacer.Replace(text)
	for _, pattern := range r.wordPatterns {
		text = pattern.ReplaceAllString(text, "${1}[redacted]")
	}
	return text
}

// sanitize returns text redacted, collapsed to one line and truncated.
func (r *redactor) sanitize(text string) string {
	return truncateToLine(r.redactEscaped(r.redact(text)))
}

// redactEscaped redacts secrets that appear after JSON and HTML unescaping, because encoders differ in which characters
// they escape. It returns text unchanged if it finds none.
func (r *redactor) redactEscaped(text string) string {
	plain := html.UnescapeString(jsonEscapePattern.ReplaceAllStringFunc(text, func(escape string) string {
		var character string
		_ = json.Unmarshal([]byte(`"`+escape+`"`), &character) // the pattern matches only valid escapes
		return character
	}))
	if redacted := r.redact(plain); plain != text && redacted != plain {
		return redacted
	}
	return text
}

func truncateToLine(text string) string {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	var line []rune
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		line = append(line, []rune(word[:min(len(word), (maxExcerptLength+1)*utf8.UTFMax)])...)
		if len(line) > maxExcerptLength {
			return string(line[:maxExcerptLength]) + " [truncated]"
		}
	}
	return string(line)
}
