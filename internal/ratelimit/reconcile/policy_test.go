package reconcile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestGroupEndpoints_GroupsByEffectiveLimits(t *testing.T) {
	changes := ratelimit.ParseStoredEndpoint("GET /now/v2/table/change_request")
	all, ann := Limit{Audience: rulegen.Audiences[0], Requests: 10}, Limit{Audience: rulegen.Audiences[4], Requests: 20}
	endpoints := SortEndpoints([]ratelimit.Endpoint{rulegen.Problems, rulegen.Incidents, changes, rulegen.Problems})
	rules := RulesByEndpoint{}
	for _, endpoint := range endpoints {
		rules[endpoint.Canonical] = Policy{Endpoints: endpoints, Limits: []Limit{ann, all}}.RulesOn(endpoint)
	}
	rules[rulegen.Incidents.Canonical][0].Limit = 21

	expected := [][]ratelimit.Endpoint{{changes, rulegen.Problems}, {rulegen.Incidents}}
	if groups := GroupEndpoints(endpoints, rules); !reflect.DeepEqual(groups, expected) {
		t.Errorf("GroupEndpoints() = %v, expected %v", groups, expected)
	}
	assertLimits(t, CommonLimits(expected[0], rules), all, ann)
	assertLimits(t, CommonLimits(endpoints, rules), all)
}

func assertLimits(t *testing.T, actual []Limit, expected ...Limit) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Errorf("limits = %v, expected %v", actual, expected)
	}
}

func TestPolicyRuleName_TagIsWithinFirst40Characters(t *testing.T) {
	longName := strings.Repeat("é", 90)
	for audience, expected := range map[ratelimit.Audience]string{
		{Kind: ratelimit.AllUsers}:                    "All users [0123456789] GET /now/v2/table",
		{Kind: ratelimit.UsersWithRole, Name: "itil"}: "Role itil [0123456789] GET /now/v2/table",
		{Kind: ratelimit.SingleUser, Name: longName}:  strings.Repeat("é", 26) + " [0123456789] ",
	} {
		t.Run(string(audience.Kind), func(t *testing.T) {
			name := PolicyRuleName(ratelimit.Rule{Endpoint: rulegen.Incidents, Audience: audience}, "0123456789abcdef")
			if prefix := fmt.Sprintf("%.40s", name); prefix != expected {
				t.Errorf("PolicyRuleName() starts with %q, expected %q", prefix, expected)
			}
		})
	}
}

func TestLimitsOn_LaterOverride_TakesPrecedence(t *testing.T) {
	all, ann := rulegen.Audiences[0], rulegen.Audiences[4]
	both := []ratelimit.Endpoint{rulegen.Incidents, rulegen.Problems}
	policy := Policy{Endpoints: both, Limits: []Limit{{Audience: all, Requests: 10}}, Overrides: NewOverrides(
		Override{Endpoints: both, Limits: []Limit{{Audience: ann, Requests: 1}}},
		Override{
			Endpoints: []ratelimit.Endpoint{rulegen.Problems},
			Limits:    []Limit{{Audience: ann, Requests: 2}, {Audience: all, Requests: 20}},
		},
	)}
	assertLimits(
		t,
		policy.LimitsOn(rulegen.Problems),
		Limit{Audience: all, Requests: 20},
		Limit{Audience: ann, Requests: 2},
	)
	assertLimits(
		t,
		policy.LimitsOn(rulegen.Incidents),
		Limit{Audience: all, Requests: 10},
		Limit{Audience: ann, Requests: 1},
	)
}
