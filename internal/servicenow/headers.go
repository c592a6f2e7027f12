package servicenow

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var headerNamePattern = regexp.MustCompile("^[0-9A-Za-z!#$%&'*+.^_`|~-]+$")

// reservedHeaders are set by this package or by net/http.
var reservedHeaders = []string{
	"Accept", "Accept-Encoding", "Authorization", "Connection", "Content-Length", "Content-Type", "Cookie", "Host",
	"Proxy-Authorization", "Transfer-Encoding", "User-Agent", apiKeyHeader,
}

// AddHeader validates a custom header and adds it to headers. Its errors omit value and a malformed name, because
// either may be a secret.
func AddHeader(headers http.Header, name, value string) error {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	value = strings.TrimSpace(value)
	switch {
	case !headerNamePattern.MatchString(name):
		return errors.New("a header name is empty or contains an invalid character, such as a space, colon or quote")
	case slices.Contains(reservedHeaders, name):
		return fmt.Errorf("the header %s is reserved by the provider", name)
	case headers.Get(name) != "":
		return fmt.Errorf("the header %.60s is set more than once", name)
	case value == "":
		return fmt.Errorf("the header %.60s has no value", name)
	case strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("the value of the header %.60s contains a line break or another control character", name)
	}
	headers.Set(name, value)
	return nil
}

// ParseHeaders parses text, which has one "Name: value" pair per line.
func ParseHeaders(text string) (http.Header, error) {
	headers := http.Header{}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		if !found {
			return nil, errors.New(`the variable must contain one "Name: value" on each line`)
		}
		err := AddHeader(headers, name, value)
		if err != nil {
			return nil, err
		}
	}
	return headers, nil
}
