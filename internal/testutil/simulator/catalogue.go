package simulator

import (
	"net/http"
	"regexp"
	"strings"
)

var (
	routeVersionPattern     = regexp.MustCompile(`^(/[^/]+)/(v\d+)/`)
	routePlaceholderPattern = regexp.MustCompile(`\\\{[^/]*\\\}`)
)

// route is one resource of an API other than the Table, Aggregate and Import Set APIs.
type route struct {
	api, method   string
	cataloguePath string // with or without the /api prefix
	path          string
	pattern       *regexp.Regexp
}

// AddRoute registers the route with method and path under api, as publishing a scripted REST API does.
func (in *Instance) AddRoute(api, method, path string) {
	relativePath := strings.TrimPrefix(path, "/api")
	pattern := regexp.MustCompile(
		"^/api" + routePlaceholderPattern.ReplaceAllString(regexp.QuoteMeta(relativePath), "[^/]+") + "$",
	)
	in.withLock(func() { in.routes = append(in.routes, route{api, method, path, relativePath, pattern}) })
}

func (in *Instance) findRoute(r Request) *route {
	for i, candidate := range in.routes {
		if candidate.method == r.Method && candidate.pattern.MatchString(r.Path) {
			return &in.routes[i]
		}
	}
	return nil
}

func (in *Instance) serveCatalogue(namespace string) Response {
	type versions = map[string]map[string][]Row
	apis := map[string]map[string]versions{}
	for _, candidate := range in.routes {
		if !strings.HasPrefix(candidate.path, "/"+namespace+"/") {
			continue
		}
		version := "latest"
		if match := routeVersionPattern.FindStringSubmatch(candidate.path); match != nil {
			version = match[2]
		}
		if apis[candidate.api] == nil {
			apis[candidate.api] = map[string]versions{"versions": {}}
		}
		byVersion := apis[candidate.api]["versions"]
		byVersion[version] = map[string][]Row{
			"resources": append(
				byVersion[version]["resources"],
				Row{"httpMethod": candidate.method, "route": candidate.cataloguePath},
			),
		}
	}
	if len(apis) == 0 {
		return newResultResponse(http.StatusOK, Row{})
	}
	return newResultResponse(http.StatusOK, map[string]any{namespace: apis})
}
