package ratelimit_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestResolvePrecedence_RoleRule_OverridesLowerAllUsersRule(t *testing.T) {
	rules := []ratelimit.Rule{
		{Name: "all", Endpoint: rulegen.Incidents, Limit: 1, Active: true, Audience: rulegen.SampleAudiences[0]},
		{Name: "role", Endpoint: rulegen.Incidents, Limit: 500, Active: true, Audience: rulegen.SampleAudiences[1]},
	}
	actual := ratelimit.ResolvePrecedence(rules, rulegen.Incidents, rulegen.SampleUsers[1]).EffectiveRule
	if actual.Name != "role" {
		t.Errorf(`EffectiveRule = %s, expected "role"`, actual)
	}
}

func TestExplainPrecedence_ConcretePath_SuggestsRouteTemplate(t *testing.T) {
	template := ratelimit.ParseStoredEndpoint("GET /x/orders/{order_id}")
	rules := []ratelimit.Rule{{Name: "orders", Endpoint: template, Active: true, Audience: rulegen.SampleAudiences[0]}}
	for route, expected := range map[string]bool{
		"GET /x/orders/12345": true,
		"GET /x/orders/{id}":  true,
		"PUT /x/orders/1":     false,
		"GET /x/orders":       false,
	} {
		t.Run(route, func(t *testing.T) {
			reason := ratelimit.ExplainPrecedence(rules, ratelimit.ParseStoredEndpoint(route), rulegen.SampleUsers[0])
			if strings.Contains(reason, "{order_id}") != expected {
				t.Errorf("ExplainPrecedence() = %q, expected the template: %t", reason, expected)
			}
		})
	}
}

func TestResolvePrecedence_AnyOrder_SelectsLowestOfMostSpecificKind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules, user := rulegen.DrawRules(t), rapid.SampledFrom(rulegen.SampleUsers).Draw(t, "user")
		var expected *ratelimit.Rule
		kinds := []ratelimit.AudienceKind{ratelimit.SingleUser, ratelimit.UsersWithRole, ratelimit.AllUsers}
		for _, kind := range kinds {
			for _, rule := range rules {
				applies := rule.Active && rule.Endpoint == rulegen.Incidents && rule.Audience.Kind == kind &&
					rule.Audience.Covers(user)
				if applies && (expected == nil || expected.Audience.Kind == kind && rule.Limit < expected.Limit) {
					expected = &rule
				}
			}
		}
		actual := ratelimit.ResolvePrecedence(
			rapid.Permutation(rules).Draw(t, "order"),
			rulegen.Incidents,
			user,
		).EffectiveRule
		if (actual == nil) != (expected == nil) || actual != nil && *actual != *expected {
			t.Fatalf("EffectiveRule = %v, expected %v", actual, expected)
		}
	})
}

func TestNewUser_Guest_HasPublicRole(t *testing.T) {
	public := ratelimit.Principal{ID: "p", Name: "public"}
	rules := []ratelimit.Rule{
		{
			Name:     "anonymous",
			Endpoint: rulegen.Incidents,
			Active:   true,
			Audience: ratelimit.Audience{Kind: ratelimit.UsersWithRole, Principal: public},
		},
	}
	for _, granted := range [][]ratelimit.Principal{nil, {public}} {
		guest := ratelimit.NewUser(ratelimit.Principal{ID: "g", Name: "guest"}, granted)
		if len(guest.Roles) != 1 || ratelimit.ResolvePrecedence(rules, rulegen.Incidents, guest).EffectiveRule == nil ||
			ratelimit.NewLimits(rules).EffectiveRule(guest) == nil {
			t.Errorf("NewUser(guest) = %+v, expected one role that matches the rule for public", guest)
		}
	}
	if user := ratelimit.NewUser(ratelimit.Principal{Name: "ann"}, nil); len(user.Roles) > 0 {
		t.Errorf("NewUser(ann) = %+v, expected no roles", user)
	}
}

func TestExplainPrecedence_NonCanonicalEndpoint_AddsCaveat(t *testing.T) {
	endpoint := ratelimit.ParseStoredEndpoint("GET /now/table/incident")
	rule := ratelimit.Rule{
		Endpoint:       endpoint,
		Active:         true,
		Audience:       ratelimit.Audience{Kind: ratelimit.AllUsers},
		IsNonCanonical: true,
	}
	reason := ratelimit.ExplainPrecedence([]ratelimit.Rule{rule}, endpoint, ratelimit.User{})
	if expected := "may match nothing"; !strings.Contains(reason, expected) {
		t.Errorf("ExplainPrecedence() = %q, expected it to contain %q", reason, expected)
	}
}
