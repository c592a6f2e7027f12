package servicenow

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Route is a method and path in the instance's REST API catalogue.
type Route struct{ API, Method, Path string }

// ListRoutes returns the routes in namespace, from the endpoint that the REST API Explorer uses. It returns no routes
// for an unknown namespace.
func (c *Client) ListRoutes(ctx context.Context, namespace string) ([]Route, error) {
	var routes []Route
	err := c.do(ctx, request{
		method: http.MethodGet,
		route:  "/api/now/doc/services",
		label:  "API catalogue",
		query:  url.Values{"namespace": {namespace}},
		decodeResult: func(result json.RawMessage, _ http.Header) error {
			var namespaces map[string]map[string]struct {
				Versions map[string]struct {
					Resources []struct{ HTTPMethod, Route string }
				}
			}
			if err := json.Unmarshal(result, &namespaces); err != nil {
				return err
			}
			for title, api := range namespaces[namespace] {
				for _, version := range api.Versions {
					for _, resource := range version.Resources {
						routes = append(
							routes,
							Route{
								API:    normalizeText(title),
								Method: resource.HTTPMethod,
								Path:   normalizeText(resource.Route),
							},
						)
					}
				}
			}
			return nil
		},
	})
	return routes, err
}
