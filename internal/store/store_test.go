package store

import (
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const rulesTable = simulator.RulesTable

type row = simulator.Row

var incidents = ratelimit.ParseStoredEndpoint("GET /now/v2/table/incident")

// newTestStore returns a Store with an empty cache.
func newTestStore(f *fixture.Instance) *Store {
	source := lookup.NewSource(f.NewClient())
	return New(source, directory.New(source), "")
}

// newTestRule returns a rule for user, or for all users if user is empty.
func newTestRule(user string) ratelimit.Rule {
	rule := ratelimit.Rule{Name: "a", Endpoint: incidents, API: incidents.API, Limit: 100, Active: true}
	rule.Audience = ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: ratelimit.ParsePrincipal(user)}
	if user == "" {
		rule.Audience.Kind = ratelimit.AllUsers
	}
	return rule
}

func assertErrorContains(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("error = %v, expected it to contain %q", err, phrase)
		}
	}
}

// assertManagedIDs asserts that the rules that the service account created have exactly these sys_ids.
func assertManagedIDs(t *testing.T, f *fixture.Instance, expected ...string) {
	t.Helper()
	var actual []string
	for _, managed := range f.ListManagedRules() {
		actual = append(actual, managed.ID())
	}
	if !slices.Equal(actual, slices.Sorted(slices.Values(expected))) {
		t.Errorf("sys_ids on the instance = %v, expected %v", actual, expected)
	}
}
