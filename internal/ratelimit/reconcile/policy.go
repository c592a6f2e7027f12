// Package reconcile computes the differences between a policy and the rules on an instance: drift, ownership
// and the order of writes. It does no I/O.
package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// MaxPolicyRules is the maximum number of rules in one policy.
const MaxPolicyRules = 20_000

// Limit is the number of requests per hour that a policy allows each user in an audience.
type Limit struct {
	Audience ratelimit.Audience
	Requests int64
	// Key is the name or sys_id that the configuration uses for the user or role.
	Key string
}

// Override sets limits on a subset of a policy's endpoints.
type Override struct {
	Endpoints []ratelimit.Endpoint
	Limits    []Limit
}

// Overrides is a list of overrides, indexed by endpoint. The zero value is empty.
type Overrides struct {
	list       []Override
	byEndpoint map[string][]*Override
}

// NewOverrides indexes list, which must not be modified afterwards.
func NewOverrides(list ...Override) Overrides {
	overrides := Overrides{list: list, byEndpoint: map[string][]*Override{}}
	for i, override := range list {
		for _, endpoint := range override.Endpoints {
			overrides.byEndpoint[endpoint.Canonical] = append(overrides.byEndpoint[endpoint.Canonical], &list[i])
		}
	}
	return overrides
}

// List returns the overrides in order.
func (o Overrides) List() []Override { return o.list }

// Policy declares one rule for each of Limits on each of Endpoints, which must be sorted.
type Policy struct {
	Endpoints []ratelimit.Endpoint
	Limits    []Limit
	// Overrides are merged over Limits by audience. A later override takes precedence.
	Overrides Overrides
	Unmanaged UnmanagedUsers
	// User is set for a user policy, which owns only that user's rules. Its principal is empty while it is unknown.
	User ratelimit.Audience
	// API is the optional API title for the endpoints outside the platform APIs.
	API string
}

// RulesByEndpoint maps canonical endpoints to their rules.
type RulesByEndpoint map[string][]ratelimit.Rule

// IsUserPolicy reports whether p owns one user's rules, as opposed to its endpoints.
func (p Policy) IsUserPolicy() bool { return p.User.Kind == ratelimit.SingleUser }

// HasEndpoint reports whether p.Endpoints contains endpoint.
func (p Policy) HasEndpoint(endpoint ratelimit.Endpoint) bool {
	_, found := slices.BinarySearchFunc(p.Endpoints, endpoint, compareEndpoints)
	return found
}

// LimitsOn returns the limits on endpoint with overrides applied, or nil if p does not have endpoint. The caller must
// not modify the result.
func (p Policy) LimitsOn(endpoint ratelimit.Endpoint) []Limit {
	if !p.HasEndpoint(endpoint) {
		return nil
	}
	limits := p.Limits
	var indexByAudience map[ratelimit.Audience]int
	for _, override := range p.Overrides.byEndpoint[endpoint.Canonical] {
		if indexByAudience == nil {
			limits, indexByAudience = slices.Clone(limits), make(map[ratelimit.Audience]int, len(limits))
			for i, limit := range limits {
				indexByAudience[limit.Audience.Key()] = i
			}
		}
		for _, limit := range override.Limits {
			if i, isSet := indexByAudience[limit.Audience.Key()]; isSet {
				limits[i] = limit
			} else {
				limits, indexByAudience[limit.Audience.Key()] = append(limits, limit), len(limits)
			}
		}
	}
	return limits
}

// SortEndpoints returns a sorted copy of endpoints without duplicates, as [Policy] requires.
func SortEndpoints(endpoints []ratelimit.Endpoint) []ratelimit.Endpoint {
	return slices.Compact(slices.SortedFunc(slices.Values(endpoints), compareEndpoints))
}

// FormatEndpoints returns the first of endpoints, followed by the count of the others.
func FormatEndpoints(endpoints []ratelimit.Endpoint) string {
	return textfmt.FormatInlineList(endpoints, 1, func(e ratelimit.Endpoint) string { return e.Canonical })
}

func compareEndpoints(a, b ratelimit.Endpoint) int { return strings.Compare(a.Canonical, b.Canonical) }

// RulesOn returns the desired rules on endpoint. The result is empty if p does not have endpoint. The name of
// each is the prefix that its actual name must have: the marker for a user policy, and otherwise empty.
func (p Policy) RulesOn(endpoint ratelimit.Endpoint) []ratelimit.Rule {
	limits := p.LimitsOn(endpoint)
	rules := make([]ratelimit.Rule, len(limits))
	for i, limit := range limits {
		rules[i] = ratelimit.Rule{
			Endpoint: endpoint,
			API:      cmp.Or(endpoint.API, p.API),
			Limit:    limit.Requests,
			Active:   true,
			Audience: limit.Audience,
		}
		if p.IsUserPolicy() {
			rules[i].Name = formatMarker(rules[i])
		}
	}
	return rules
}

// CompareAudiences orders audiences by kind (all users, roles, users), then by name.
func CompareAudiences(a, b ratelimit.Audience) int {
	return cmp.Or(
		slices.Index(ratelimit.AudienceKinds, string(a.Kind))-slices.Index(ratelimit.AudienceKinds, string(b.Kind)),
		ratelimit.ComparePrincipals(a.Principal, b.Principal),
	)
}

// PolicyRuleName returns the name of a policy's rule on the instance. tag is within the first 40 characters, so that
// truncated names remain unique.
func PolicyRuleName(rule ratelimit.Rule, tag string) string {
	audience := rule.Audience.Label()
	if HasMarker(rule) {
		return fmt.Sprintf("%s [%.10s] %s %s", formatMarker(rule), tag, audience, rule.Endpoint.Canonical)
	}
	switch rule.Audience.Kind {
	case ratelimit.AllUsers:
		audience = "All users"
	case ratelimit.UsersWithRole:
		audience = "Role " + audience
	}
	return fmt.Sprintf("%.26s [%.10s] %s", audience, tag, rule.Endpoint.Canonical)
}
