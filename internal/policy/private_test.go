package policy

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestPrivate_StoredJSON_RoundTrips(t *testing.T) {
	const stored = `{"roles":[{"key":"ITIL","id":"r1","name":"itil"}],"users":[{"key":"u1","id":"u1"}],` +
		`"unfinished":{"GET /a":{"written":[{"kind":"single_user","id":"u1","limit":5,"name":"n"}],` +
		`"unmanaged":["svc_*"]}}}`
	var private Private
	fixture.RequireNoError(t, json.Unmarshal([]byte(stored), &private))
	encoded, err := json.Marshal(private)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "encoded private state", string(encoded), stored)
}

func TestIndexBindings(t *testing.T) {
	private := Private{
		Users: []binding{
			{"old", "id1", "new"},
			{"id2", "id2", "old"},
			{"Case", "id3", "Case"},
			{"case", "id4", "case"},
		},
		Roles: []binding{{"role", "id5", "role"}},
	}
	findBinding := private.indexBindings(ratelimit.SingleUser)
	for name, test := range map[string]struct{ key, expectedID string }{
		"exact key":                    {"Case", "id3"},
		"current name":                 {"NEW", "id1"},
		"sys_id":                       {"ID1", "id1"},
		"key has precedence over name": {" OLD ", "id1"},
		"key of another kind":          {"role", ""},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertEqual(t, "sys_id for "+test.key, findBinding(test.key).ID, test.expectedID)
		})
	}
}

func TestPrivate_FailedApply_DoesNotModifyPriorState(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100, "admin": 5}))
	env.failWrites(http.MethodDelete, http.StatusBadRequest)
	plan := resource.plan(newConfig(limits{"*": 200}))
	plan.apply().requireFailure()
	fixture.AssertEqual(t, "writes in the new state", len(resource.state.Private.PartialApply[incidents].Written), 1)
	fixture.AssertEqual(t, "endpoints in the prior state", len(plan.change.State.Private.PartialApply), 0)
}

func TestPrivate_PartialApply_IsKeptOnlyWhileRuleMatches(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	applied := newConfig(limits{"*": 100, "admin": 5})
	resource := env.create(applied)
	env.failWrites(http.MethodDelete, http.StatusBadRequest)
	resource.apply(newConfig(limits{"*": 200})).requireFailure()
	countEndpoints := func() int { return len(resource.plan(applied).change.State.Private.PartialApply) }

	fixture.AssertEqual(t, "endpoints after a refresh", countEndpoints(), 1)
	env.editRule(incidents, "*", 300)
	fixture.AssertEqual(t, "endpoints after an edit", countEndpoints(), 0)
}
