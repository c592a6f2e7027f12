package directory

import (
	"context"
	"errors"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// GetAPITitle returns the title of the API that serves endpoint. Every error is an [*ratelimit.UnknownAPIError].
func (d *Directory) GetAPITitle(ctx context.Context, endpoint ratelimit.Endpoint) (string, error) {
	if endpoint.API != "" {
		return endpoint.API, nil
	}
	catalogue, err := d.catalogues.GetOne(ctx, endpoint.Namespace())
	if err != nil {
		return "", &ratelimit.UnknownAPIError{Endpoint: endpoint, Err: err}
	}
	title, listed := catalogue.FindAPI(endpoint)
	if !listed {
		return "", &ratelimit.UnknownAPIError{
			Endpoint:     endpoint,
			ClosestRoute: catalogue.FindClosestRoute(endpoint),
			Err:          ratelimit.ErrRouteNotListed,
		}
	}
	return title, nil
}

// GetAPITitleUncached is like [Directory.GetAPITitle], but reloads a cached catalogue that lacks endpoint, since the
// current apply may have published the route.
func (d *Directory) GetAPITitleUncached(ctx context.Context, endpoint ratelimit.Endpoint) (string, error) {
	if _, err := d.GetAPITitle(ctx, endpoint); errors.Is(err, ratelimit.ErrRouteNotListed) {
		d.catalogues.Invalidate(endpoint.Namespace())
	}
	return d.GetAPITitle(ctx, endpoint)
}

func (d *Directory) fetchCatalogues(ctx context.Context, namespaces []string) (map[string]ratelimit.Catalogue, error) {
	catalogues := map[string]ratelimit.Catalogue{}
	for _, namespace := range namespaces {
		routes, err := d.source.Client().ListRoutes(ctx, namespace)
		if err != nil {
			return nil, err
		}
		for _, route := range routes {
			if endpoint, err := ratelimit.ParseEndpoint(route.Method + " " + route.Path); err == nil {
				endpoint.API = route.API
				catalogues[namespace] = append(catalogues[namespace], endpoint)
			}
		}
	}
	return catalogues, nil
}
