// Package ratelimit defines ServiceNow rate limit rules, their endpoints and audiences, and the precedence that
// determines a user's effective limit. It does no I/O.
package ratelimit

import (
	"fmt"
	"slices"
	"strings"
)

// LatestVersion is the version of an unversioned route.
const LatestVersion = "latest"

// RulesTable is the name of the table that stores rate limit rules.
const RulesTable = "sys_rate_limit_rules"

const maxEndpointBytes = 1000

// Endpoint is an HTTP method and a route. The instance counts requests to each endpoint separately.
type Endpoint struct {
	Canonical      string // GET /now/v2/table/incident
	Resource       string // GET /now/v2/table/{tableName}
	Version        string
	API            string // empty unless the endpoint belongs to a platform API
	Table          string
	ImportSetTable string
}

// EndpointError reports text that is not a valid endpoint.
type EndpointError struct {
	Problem    string
	Suggestion string // the input corrected to a known route, or empty; never an example
}

func (e *EndpointError) Error() string {
	if e.Suggestion == "" {
		return e.Problem + "; write the method and route as the REST API Explorer shows them"
	}
	return fmt.Sprintf("%s; a valid endpoint is %q", e.Problem, e.Suggestion)
}

// ParseEndpoint parses a method followed by a path or URL, and normalizes case, whitespace and placeholders. A
// trailing slash is part of the route, except in the platform APIs. Every error is an [*EndpointError].
func ParseEndpoint(text string) (Endpoint, error) {
	if len(text) > maxEndpointBytes {
		return Endpoint{}, &EndpointError{
			Problem: fmt.Sprintf("the endpoint is longer than %d bytes", maxEndpointBytes),
		}
	}
	if page := findProcessorPage(text); page != "" {
		return Endpoint{}, &EndpointError{Problem: fmt.Sprintf("%q is not a REST route, but a page or a processor "+
			"such as JSONv2 or SOAP, which rate limit rules do not apply to", page)}
	}
	var p endpointParser
	method, rest := p.parseMethod(strings.TrimSpace(text))
	segments, hasTrailingSlash := p.parseSegments(rest)
	endpoint := p.parseRoute(method, segments)
	if withSlash, isDistinct := endpoint.ToggleTrailingSlash(); hasTrailingSlash && isDistinct {
		endpoint = withSlash
	}
	if p.firstError == "" {
		return endpoint, nil
	}
	err := &EndpointError{Problem: p.firstError}
	if !p.isTableUnknown && (endpoint.API != "" || slices.Contains(attachmentRoutes, endpoint.formatWithoutVersion())) {
		err.Suggestion = endpoint.Canonical
	}
	return Endpoint{}, err
}

// attachmentRoutes are the documented Attachment API routes. They can be suggested although they are not platform
// routes.
var attachmentRoutes = []string{
	"GET /now/attachment", "GET /now/attachment/{sys_id}", "GET /now/attachment/{sys_id}/file",
	"POST /now/attachment/file", "POST /now/attachment/upload", "DELETE /now/attachment/{sys_id}",
}

// ParseStoredEndpoint parses an endpoint read from the instance, which does not validate the column. If text is
// invalid, it returns an Endpoint with only Canonical set, to text.
func ParseStoredEndpoint(text string) Endpoint {
	if endpoint, err := ParseEndpoint(text); err == nil {
		return endpoint
	}
	return Endpoint{Canonical: text}
}

// IsValid reports whether e was parsed successfully, and so may be used in a configuration.
func (e Endpoint) IsValid() bool { return e.Resource != "" }

// TableName returns the table or staging table in the route, or "" if there is none.
func (e Endpoint) TableName() string { return e.Table + e.ImportSetTable }

// Namespace returns the first segment of the route.
func (e Endpoint) Namespace() string {
	_, path, _ := strings.Cut(e.Canonical, "/")
	namespace, _, _ := strings.Cut(path, "/")
	return namespace
}

// IsOtherVersionOf reports whether e and other differ only in version.
func (e Endpoint) IsOtherVersionOf(other Endpoint) bool {
	return e.Version != other.Version && e.formatWithoutVersion() == other.formatWithoutVersion()
}

// MatchesTemplate reports whether other differs from e only in segments that are placeholders in e.
func (e Endpoint) MatchesTemplate(other Endpoint) bool {
	matchesSegment := func(template, segment string) bool {
		return template == segment || placeholderPattern.MatchString(template)
	}
	return e.Canonical != other.Canonical &&
		slices.EqualFunc(strings.Split(e.Canonical, "/"), strings.Split(other.Canonical, "/"), matchesSegment)
}

// CanonicalStrings returns the Canonical field of each endpoint.
func CanonicalStrings(endpoints []Endpoint) []string {
	canonicals := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		canonicals[i] = endpoint.Canonical
	}
	return canonicals
}

func (e Endpoint) formatWithoutVersion() string {
	if e.Version == LatestVersion {
		return e.Canonical
	}
	return strings.Replace(e.Canonical, "/"+e.Version+"/", "/", 1)
}

// IsUsedToManageRules reports whether a rule on e may count the provider's own requests. It ignores the version,
// because ServiceNow does not document whether a rule applies to other versions of its route.
func (e Endpoint) IsUsedToManageRules() bool {
	method, _, _ := strings.Cut(e.Canonical, " ")
	isUsed := e.IsCollectionRead() || slices.Contains([]string{"POST", "PATCH", "DELETE"}, method)
	return e.Table == RulesTable && e.API == tableAPI.title && isUsed
}

// IsCollectionRead reports whether e is a GET of a list or an aggregate, as opposed to a single record.
func (e Endpoint) IsCollectionRead() bool {
	return strings.HasPrefix(e.Canonical, "GET ") && !strings.HasSuffix(e.Canonical, "{sys_id}")
}

// ToggleTrailingSlash returns e with a trailing slash added or removed, which is a different route. It returns false
// for an invalid endpoint, and for a platform API's, whose canonical form never has one.
func (e Endpoint) ToggleTrailingSlash() (Endpoint, bool) {
	text, hadSlash := strings.CutSuffix(e.Canonical, "/")
	if !hadSlash {
		text += "/"
	}
	return Endpoint{Canonical: text, Resource: text, Version: e.Version}, e.IsValid() && e.TableName() == ""
}
