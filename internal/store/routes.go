package store

import (
	"context"
	"errors"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// CheckRoutes returns a [*ratelimit.TrailingSlashError] if one of endpoints differs by a trailing slash from the route
// that the instance has. It reads the catalogue only for an endpoint outside the platform APIs that has no rules yet,
// or whose other form has rules.
func (s *Store) CheckRoutes(ctx context.Context, endpoints ...ratelimit.Endpoint) error {
	for _, endpoint := range endpoints {
		if other, isDistinct := endpoint.ToggleTrailingSlash(); isDistinct {
			if err := s.checkRoute(ctx, endpoint, other); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) checkRoute(ctx context.Context, endpoint, other ratelimit.Endpoint) error {
	if err := s.loadCache(ctx); err != nil {
		return err
	}
	hasRules := len(s.cache.listByEndpoint(endpoint.Canonical)) > 0
	otherHasRules := len(s.cache.listByEndpoint(other.Canonical)) > 0
	if hasRules && !otherHasRules {
		return nil
	}
	_, err := s.directory.GetAPITitle(ctx, endpoint)
	if !errors.Is(err, ratelimit.ErrRouteNotListed) && !lookup.IsUnreadable(err) {
		if !otherHasRules {
			// No existing rule is affected, and a configuration that sets api must work without the catalogue.
			return nil
		}
		return err
	}
	// If access to the catalogue is denied or it lists neither form, the existing rules are the only evidence.
	_, err = s.directory.GetAPITitle(ctx, other)
	if err == nil || (otherHasRules && !hasRules) {
		return &ratelimit.TrailingSlashError{Endpoint: endpoint, Other: other, IsOtherListed: err == nil}
	}
	return nil
}
