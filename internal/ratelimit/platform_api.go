package ratelimit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	recordPlaceholder  = "{sys_id}"
	stagingPlaceholder = "{stagingTableName}"

	wildcardMessage = "a rule applies to one route, so the endpoint must have no wildcard"
	recordIDMessage = "a rule applies to every record of a route, so the endpoint must have a placeholder and not a " +
		"record ID"
)

// platformAPI describes the Table, Aggregate or Import Set API, whose rules specify a table.
type platformAPI struct {
	title       string
	segment     string
	placeholder string
	versions    []string
	routes      []platformRoute
}

// platformRoute is a method and the path segment after the table name.
type platformRoute struct{ method, suffix string }

var (
	tableAPI = &platformAPI{
		title: "Table API", segment: "table", placeholder: "{tableName}",
		versions: []string{LatestVersion, "v1", "v2"},
		routes: []platformRoute{
			{"GET", ""}, {"POST", ""}, {"GET", recordPlaceholder},
			{"PUT", recordPlaceholder}, {"PATCH", recordPlaceholder}, {"DELETE", recordPlaceholder},
		},
	}
	platformAPIs = []*platformAPI{tableAPI, {
		title: "Aggregate API", segment: "stats", placeholder: "{tableName}",
		versions: []string{LatestVersion, "v1"},
		routes:   []platformRoute{{"GET", ""}},
	}, {
		title: "Import Set API", segment: "import", placeholder: stagingPlaceholder,
		versions: []string{LatestVersion, "v1"},
		routes:   []platformRoute{{"POST", ""}, {"POST", "insertMultiple"}, {"GET", recordPlaceholder}},
	}}

	tableNamePattern = regexp.MustCompile(`^[a-z0-9_$]{1,200}$`)
)

// AccessModes lists the valid values of the access parameter of [TableEndpoints].
var AccessModes = []string{"read", "write", "all"}

// TableEndpoints returns the Table API endpoints of table in every version, filtered by access.
func TableEndpoints(table, access string) ([]Endpoint, error) {
	table, err := ParseTable(table)
	if err != nil {
		return nil, err
	}
	access = strings.ToLower(strings.TrimSpace(access))
	if !slices.Contains(AccessModes, access) {
		return nil, fmt.Errorf("access must be one of %s, not %q", strings.Join(AccessModes, ", "), access)
	}
	var endpoints []Endpoint
	for _, version := range tableAPI.versions {
		for _, route := range tableAPI.routes {
			isRead := route.method == "GET"
			if access == "all" || isRead == (access == "read") {
				endpoints = append(endpoints, tableAPI.newEndpoint(route, version, table))
			}
		}
	}
	return endpoints, nil
}

// ParseTable returns text as a trimmed, lower-case table name, or an error if it is invalid.
func ParseTable(text string) (string, error) {
	table := strings.ToLower(strings.TrimSpace(text))
	if !tableNamePattern.MatchString(table) {
		return "", fmt.Errorf("%q is not a valid table name, which contains only letters, digits and underscores", text)
	}
	return table, nil
}

func findPlatformAPI(namespace, segment string) *platformAPI {
	for _, api := range platformAPIs {
		if strings.EqualFold(namespace, "now") && strings.EqualFold(segment, api.segment) {
			return api
		}
	}
	return nil
}

func (api *platformAPI) newEndpoint(route platformRoute, version, table string) Endpoint {
	withTable := func(table string) string {
		return formatEndpoint(
			route.method,
			"now",
			version,
			strings.TrimSuffix(api.segment+"/"+table+"/"+route.suffix, "/"),
		)
	}
	endpoint := Endpoint{
		Canonical: withTable(table),
		Resource:  withTable(api.placeholder),
		Version:   version,
		API:       api.title,
	}
	if api.placeholder == stagingPlaceholder {
		endpoint.ImportSetTable = table
	} else {
		endpoint.Table = table
	}
	return endpoint
}

func (p *endpointParser) parsePlatformRoute(api *platformAPI, method, version string, segments []string) Endpoint {
	if !slices.Contains(api.versions, version) {
		p.recordError("the %s has no version %s", api.title, version)
		version = api.versions[len(api.versions)-1]
	}
	table := p.parseTable(api, segments)
	route := platformRoute{method: method}
	if len(segments) > 1 {
		route.suffix = p.parseSuffix(segments[1])
	}
	if len(segments) > 2 {
		p.recordError("the %s has no route with this many segments", api.title)
	}
	if !slices.Contains(api.routes, route) {
		p.recordError("the %s has no %s on this route", api.title, method)
		sameMethod := slices.IndexFunc(api.routes, func(r platformRoute) bool { return r.method == method })
		route = api.routes[max(sameMethod, 0)]
	}
	return api.newEndpoint(route, version, table)
}

func (p *endpointParser) parseTable(api *platformAPI, segments []string) string {
	switch {
	case len(segments) == 0:
		p.recordError("a rule on the %s applies to one table, but the endpoint specifies none", api.title)
	case strings.Contains(segments[0], "*"):
		p.recordError(wildcardMessage)
	case placeholderPattern.MatchString(segments[0]):
		p.recordError("%s must be replaced by a table name", segments[0])
	default:
		table, err := ParseTable(segments[0])
		if err == nil {
			return table
		}
		p.recordError("%v", err)
	}
	p.isTableUnknown = true
	return api.placeholder
}

func (p *endpointParser) parseSuffix(segment string) string {
	switch {
	case strings.EqualFold(segment, "insertMultiple"):
		return "insertMultiple"
	case strings.Contains(segment, "*"):
		p.recordError(wildcardMessage)
	case !placeholderPattern.MatchString(segment):
		p.recordError(recordIDMessage)
	}
	return recordPlaceholder
}
