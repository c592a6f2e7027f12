package ratelimit

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	httpMethods = []string{"GET", "POST", "PUT", "PATCH", "DELETE"}

	methodPattern      = regexp.MustCompile(`^([A-Za-z*]+):?(?:[\s\p{Z}]+|$|(/))`)
	hostPattern        = regexp.MustCompile(`^(?:(?i:https?)://[^/?#]*|[^/?#]*[.:][^/?#]*)`)
	processorPattern   = regexp.MustCompile(`^(?:[^/]*\s)?(?:(?:(?i:https?)://)?[^/]*/)?([\w$]+\.do)$`)
	versionPattern     = regexp.MustCompile(`^[vV]\d+$`)
	placeholderPattern = regexp.MustCompile(`^(?:\{.*\}|<.*>|:.+)$`)
)

// endpointParser records the first error, corrects each invalid part and continues, so that its result can be suggested
// in the error message.
type endpointParser struct {
	firstError string
	// isTableUnknown is true if the input has no usable table name, so that the result is not a correction of it.
	isTableUnknown bool
}

// findProcessorPage returns the path of text if it is a page or a processor, such as incident.do, and otherwise "".
func findProcessorPage(text string) string {
	route, _, _ := strings.Cut(strings.TrimSpace(text), "?")
	if match := processorPattern.FindStringSubmatch(route); match != nil {
		return match[1]
	}
	return ""
}

func (p *endpointParser) recordError(format string, args ...any) {
	if p.firstError == "" {
		p.firstError = fmt.Sprintf(format, args...)
	}
}

func (p *endpointParser) parseMethod(text string) (method, rest string) {
	match := methodPattern.FindStringSubmatch(text)
	if match != nil {
		name, isFollowedBySlash := strings.ToUpper(match[1]), match[2] != ""
		rest = text[len(match[0]):]
		if slices.Contains(httpMethods, name) {
			return name, match[2] + rest
		}
		if !isFollowedBySlash && rest != "" {
			p.recordError("the method must be one of %s, not %q", strings.Join(httpMethods, ", "), match[1])
			return httpMethods[0], rest
		}
	}
	p.recordError("the endpoint does not start with an HTTP method")
	return httpMethods[0], text
}

func (p *endpointParser) parseSegments(path string) (segments []string, hasTrailingSlash bool) {
	path = trimBaseURL(path)
	if end := strings.IndexAny(path, "?#"); end >= 0 {
		p.recordError("a rule applies to an entire route, so the endpoint must have no query string")
		path = path[:end]
	}
	for segment := range strings.SplitSeq(path, "/") {
		if unescaped, err := url.PathUnescape(segment); err == nil {
			segment = unescaped
		}
		segment = strings.Map(p.filterRouteRune, strings.TrimSpace(segment))
		if segment != "" && (len(segments) > 0 || !strings.EqualFold(segment, "api")) {
			segments = append(segments, segment)
		}
	}
	return segments, strings.HasSuffix(strings.TrimSpace(path), "/")
}

// trimBaseURL removes the scheme and host from text, and any gateway path prefix before the first /api/.
func trimBaseURL(text string) string {
	path := hostPattern.ReplaceAllString(text, "")
	route, _, _ := strings.Cut(path, "?")
	if i := strings.Index(route, "/api/"); i >= 0 && path != text {
		return path[i:]
	}
	return path
}

func (p *endpointParser) filterRouteRune(r rune) rune {
	if unicode.IsSpace(r) || !unicode.IsPrint(r) || r == unicode.ReplacementChar ||
		strings.ContainsRune(`^,%?#/\"`, r) {
		p.recordError("a route cannot contain %q", r)
		p.isTableUnknown = true
		return -1
	}
	return r
}

func (p *endpointParser) parseRoute(method string, segments []string) Endpoint {
	version := LatestVersion
	for len(segments) > 1 && (placeholderPattern.MatchString(segments[1]) || segments[1] == "*") {
		p.recordError("expected a version such as v1 or an API name, not %s", segments[1])
		segments = slices.Delete(segments, 1, 2)
	}
	if len(segments) > 1 && versionPattern.MatchString(segments[1]) {
		version, segments = strings.ToLower(segments[1]), slices.Delete(segments, 1, 2)
	}
	if len(segments) < 2 || strings.Contains(segments[0]+segments[1], "*") {
		p.recordError("a rule applies to one route, but the endpoint specifies none")
		segments = []string{"now", "table"}
	}
	if api := findPlatformAPI(segments[0], segments[1]); api != nil {
		return p.parsePlatformRoute(api, method, version, segments[2:])
	}
	for i := 2; i < len(segments); i++ {
		switch {
		case strings.Contains(segments[i], "*"):
			p.recordError(wildcardMessage)
			segments[i] = recordPlaceholder
		case IsSysID(segments[i]):
			p.recordError(recordIDMessage)
			segments[i] = recordPlaceholder
		}
	}
	text := formatEndpoint(method, segments[0], version, strings.Join(segments[1:], "/"))
	return Endpoint{Canonical: text, Resource: text, Version: version}
}

func formatEndpoint(method, namespace, version, rest string) string {
	if version != LatestVersion {
		namespace += "/" + version
	}
	return method + " /" + namespace + "/" + rest
}
