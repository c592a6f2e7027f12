package reconcile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// InferPolicy returns a policy equivalent to the active rules in actual. The limits common to all endpoints become
// Limits, and the rest become overrides, grouped by limits or by endpoints, whichever yields fewer.
func InferPolicy(endpoints []ratelimit.Endpoint, actual RulesByEndpoint) Policy {
	policy := Policy{Endpoints: endpoints, Limits: CommonLimits(endpoints, actual)}
	isCommon := map[ratelimit.Audience]bool{}
	for _, limit := range policy.Limits {
		isCommon[limit.Audience.Key()] = true
	}
	var byEndpoint []Override
	for _, endpoint := range endpoints {
		specific := CommonLimits([]ratelimit.Endpoint{endpoint}, actual)
		specific = slices.DeleteFunc(specific, func(limit Limit) bool { return isCommon[limit.Audience.Key()] })
		if len(specific) > 0 {
			byEndpoint = append(byEndpoint, Override{Endpoints: []ratelimit.Endpoint{endpoint}, Limits: specific})
		}
	}
	overrides := groupByLimits(byEndpoint)
	if other := groupByEndpoints(byEndpoint); len(other) < len(overrides) {
		overrides = other
	}
	policy.Overrides = NewOverrides(overrides...)
	return policy
}

// groupByLimits merges the overrides that have equal limits, in order of first occurrence.
func groupByLimits(overrides []Override) []Override {
	var groups []Override
	groupIndex := map[string]int{}
	for _, override := range overrides {
		limits := fmt.Sprintf("%#v", override.Limits)
		if _, exists := groupIndex[limits]; !exists {
			groups, groupIndex[limits] = append(groups, Override{Limits: override.Limits}), len(groups)
		}
		group := &groups[groupIndex[limits]]
		group.Endpoints = append(group.Endpoints, override.Endpoints...)
	}
	return groups
}

// groupByEndpoints returns one override for each distinct set of endpoints that share a limit.
func groupByEndpoints(overrides []Override) []Override {
	var perLimit []Override
	for _, override := range overrides {
		for _, limit := range override.Limits {
			perLimit = append(perLimit, Override{Endpoints: override.Endpoints, Limits: []Limit{limit}})
		}
	}
	var groups []Override
	groupIndex := map[string]int{}
	for _, override := range groupByLimits(perLimit) {
		endpoints := strings.Join(ratelimit.CanonicalStrings(override.Endpoints), "\n")
		if _, exists := groupIndex[endpoints]; !exists {
			groups, groupIndex[endpoints] = append(groups, Override{Endpoints: override.Endpoints}), len(groups)
		}
		group := &groups[groupIndex[endpoints]]
		group.Limits = append(group.Limits, override.Limits...)
	}
	return groups
}

// CommonLimits returns the limits that are effective on all of endpoints, sorted by audience.
func CommonLimits(endpoints []ratelimit.Endpoint, actual RulesByEndpoint) []Limit {
	var common []Limit
	for i, endpoint := range endpoints {
		limits := ratelimit.NewLimits(actual[endpoint.Canonical])
		if i == 0 {
			for rule := range limits.Winners() {
				common = append(common, Limit{Audience: rule.Audience, Requests: rule.Limit})
			}
		}
		common = slices.DeleteFunc(common, func(limit Limit) bool {
			rule := limits.RuleFor(limit.Audience)
			return rule == nil || rule.Limit != limit.Requests
		})
	}
	slices.SortFunc(common, func(a, b Limit) int { return CompareAudiences(a.Audience, b.Audience) })
	return common
}

// GroupEndpoints groups the endpoints that have equal effective limits.
func GroupEndpoints(endpoints []ratelimit.Endpoint, actual RulesByEndpoint) [][]ratelimit.Endpoint {
	var perEndpoint []Override
	for _, endpoint := range SortEndpoints(endpoints) {
		perEndpoint = append(
			perEndpoint,
			Override{
				Endpoints: []ratelimit.Endpoint{endpoint},
				Limits:    CommonLimits([]ratelimit.Endpoint{endpoint}, actual),
			},
		)
	}
	var groups [][]ratelimit.Endpoint
	for _, group := range groupByLimits(perEndpoint) {
		groups = append(groups, group.Endpoints)
	}
	return groups
}
