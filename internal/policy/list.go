package policy

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// List returns one policy for each group of endpoints that have the same limits, among the endpoints of rules.
// Unless withLimits is set, only their endpoints are valid, which saves the lookup of names.
func (m *Manager) List(
	ctx context.Context, rules []ratelimit.Rule, withLimits bool,
) (states []State, findings []review.Finding, err error) {
	var endpoints []ratelimit.Endpoint
	for _, rule := range rules {
		if !reconcile.HasMarker(rule) {
			endpoints = append(endpoints, rule.Endpoint)
		}
	}
	endpoints, findings, err = m.excludeHiddenEndpoints(ctx, reconcile.SortEndpoints(endpoints))
	if err != nil {
		return nil, findings, err
	}
	actual, err := m.listUnmarkedRules(ctx, endpoints)
	if err != nil {
		return nil, findings, err
	}
	var keys directory.AudienceKeys
	if withLimits {
		all := slices.Concat(slices.Collect(maps.Values(actual))...)
		if keys, err = m.Directory.ResolveAudienceKeys(ctx, all); err != nil {
			return nil, findings, err
		}
	}

	var omitted []ratelimit.Rule
	for _, group := range reconcile.GroupEndpoints(endpoints, actual) {
		inferred := reconcile.InferPolicy(group, actual)
		states = append(states, newState(inferred, keys))
		for _, endpoint := range group {
			for _, difference := range reconcile.DiffRules(actual[endpoint.Canonical], inferred.RulesOn(endpoint)) {
				omitted = append(omitted, *difference.Rule())
			}
		}
	}
	if len(omitted) > 0 {
		findings = append(findings, review.Finding{
			Summary: "These policies omit some rules",
			Detail: "These rules are inactive, duplicates, non-canonical or without an audience. After the import " +
				"they show as drift, and the apply deletes or updates them:\n\n" + review.FormatRules(
				omitted,
			),
		})
	}
	return states, findings, nil
}

// excludeHiddenEndpoints returns the endpoints on which no ACL hides a rule, and a warning that lists the others.
func (m *Manager) excludeHiddenEndpoints(
	ctx context.Context, endpoints []ratelimit.Endpoint,
) ([]ratelimit.Endpoint, []review.Finding, error) {
	hidden, err := m.Store.FindEndpointsWithHiddenRules(ctx, ratelimit.CanonicalStrings(endpoints)...)
	if len(hidden) == 0 {
		return endpoints, nil, err
	}
	isHidden := func(endpoint ratelimit.Endpoint) bool { return slices.Contains(hidden, endpoint.Canonical) }
	return slices.DeleteFunc(endpoints, isHidden), []review.Finding{
		{
			Summary: "Unable to adopt some endpoints",
			Detail: "An ACL hides a rule on each of these endpoints from this account:\n\n  - " + strings.Join(
				hidden,
				"\n  - ",
			),
		},
	}, err
}
