package ratelimit

import (
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// Catalogue lists the REST routes of one namespace. The API field of each is set.
type Catalogue []Endpoint

// FindAPI returns the title of the API that serves endpoint, and whether c contains endpoint.
func (c Catalogue) FindAPI(endpoint Endpoint) (title string, found bool) {
	for _, route := range c {
		if route.Canonical == endpoint.Canonical {
			return route.API, true
		}
	}
	return "", false
}

// FindClosestRoute returns the route with the smallest edit distance to endpoint, or "" if that distance is half of
// endpoint's length or more.
func (c Catalogue) FindClosestRoute(endpoint Endpoint) string {
	closest, minDistance := "", len(endpoint.Canonical)/2
	for _, route := range slices.Concat(c, listCandidatePlatformRoutes(endpoint)) {
		distance := levenshtein.Distance(route.Canonical, endpoint.Canonical, nil)
		breaksTie := distance == minDistance && route.Canonical < closest
		if distance < minDistance || breaksTie {
			closest, minDistance = route.Canonical, distance
		}
	}
	return closest
}

// listCandidatePlatformRoutes returns the platform routes with each segment of endpoint as the table name. A catalogue
// lists these routes only with a table placeholder.
func listCandidatePlatformRoutes(endpoint Endpoint) Catalogue {
	var routes Catalogue
	for _, api := range platformAPIs {
		if endpoint.Namespace() != "now" || !slices.Contains(api.versions, endpoint.Version) {
			continue
		}
		for segment := range strings.SplitSeq(endpoint.Canonical, "/") {
			if !tableNamePattern.MatchString(segment) {
				continue
			}
			for _, route := range api.routes {
				routes = append(routes, api.newEndpoint(route, endpoint.Version, segment))
			}
		}
	}
	return routes
}
