package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// Import returns the state of a policy that describes the active rules on the endpoints in texts. Blank texts are
// ignored.
func (m *Manager) Import(ctx context.Context, texts []string) (State, error) {
	endpoints, err := parseEndpoints(texts)
	if err != nil {
		return State{}, err
	}
	if err := m.Store.CheckRoutes(ctx, endpoints...); err != nil {
		return State{}, err
	}
	actual, err := m.listUnmarkedRules(ctx, endpoints)
	if err != nil {
		return State{}, err
	}
	keys, err := m.Directory.ResolveAudienceKeys(ctx, slices.Concat(slices.Collect(maps.Values(actual))...))
	if err != nil {
		return State{}, err
	}
	return m.markImported(newState(reconcile.InferPolicy(endpoints, actual), keys)), nil
}

// markImported returns state marked as imported by this process.
func (m *Manager) markImported(state State) State {
	m.imported.Store(state.importKey(), true)
	state.Private.IsImported = true
	return state
}

// wasImportedInThisRun reports whether this process returned state from an import.
func (m *Manager) wasImportedInThisRun(state State) bool {
	if !state.Private.IsImported {
		return false
	}
	_, exists := m.imported.Load(state.importKey())
	return exists
}

// importKey identifies an imported policy within one run.
func (c *Config) importKey() string {
	if c.User != nil {
		return "user " + *c.User
	}
	return strings.Join(ratelimit.CanonicalStrings(c.Endpoints), ",")
}

// listUnmarkedRules returns the rules on endpoints that no user policy owns.
func (m *Manager) listUnmarkedRules(
	ctx context.Context, endpoints []ratelimit.Endpoint,
) (reconcile.RulesByEndpoint, error) {
	actual, err := m.listRules(ctx, endpoints)
	for endpoint, rules := range actual {
		actual[endpoint] = slices.DeleteFunc(rules, reconcile.HasMarker)
	}
	return actual, err
}

func parseEndpoints(texts []string) ([]ratelimit.Endpoint, error) {
	var endpoints []ratelimit.Endpoint
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		endpoint, err := ratelimit.ParseEndpoint(text)
		if err != nil {
			return nil, fmt.Errorf("a policy is imported by its endpoints, and %q is not an endpoint: %w", text, err)
		}
		endpoints = append(endpoints, endpoint)
	}
	if len(endpoints) == 0 {
		return nil, errors.New("a policy is imported by its endpoints, separated by commas, and the import ID has none")
	}
	return reconcile.SortEndpoints(endpoints), nil
}

// newState returns the state whose configuration describes inferred, with users and roles named by keys.
func newState(inferred reconcile.Policy, keys directory.AudienceKeys) State {
	var state State
	isBound := map[ratelimit.Audience]bool{}
	toLimits := func(endpoints []ratelimit.Endpoint, resolved []reconcile.Limit) Limits {
		limits := Limits{Endpoints: endpoints, Roles: map[string]int64{}, Users: map[string]int64{}}
		for _, limit := range resolved {
			if limit.Audience.Kind == ratelimit.AllUsers {
				limits.AllUsers = &limit.Requests
				continue
			}
			key := keys[limit.Audience.Key()]
			limits.byKey(limit.Audience.Kind)[key] = limit.Requests
			if !isBound[limit.Audience] {
				isBound[limit.Audience] = true
				state.Private.addBinding(key, limit.Audience)
			}
		}
		return limits
	}
	state.Limits = toLimits(inferred.Endpoints, inferred.Limits)
	for _, override := range inferred.Overrides.List() {
		state.Overrides = append(state.Overrides, toLimits(override.Endpoints, override.Limits))
	}
	return state
}
