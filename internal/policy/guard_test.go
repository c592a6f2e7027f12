package policy

import (
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// changeDuringWait makes the next write with method get a 429, and calls change during that wait.
func (env *testEnv) changeDuringWait(method string, change func()) {
	env.InjectFault(method, rulesTable, 1, func(exchange *simulator.Exchange) {
		change()
		simulator.RespondRateLimited("rule", "1")(exchange)
	})
}

func TestApply_ManagedRuleChangesDuringWait_Stops(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*testEnv){
		"edited":  func(env *testEnv) { env.editRule(incidents, "role:itil", 50) },
		"deleted": func(env *testEnv) { env.DeleteRow(rulesTable, env.findRule(incidents, "role:itil").ID()) },
		"added":   func(env *testEnv) { env.addRule(incidents, "role:itil", 50) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{})
			env.AddUser("svc", "itil")
			resource := env.create(newConfig(limits{"*": 10, "role:itil": 5000, "svc": 5000}))
			env.SimulateRequests("svc", "incident", 400)
			env.changeDuringWait(http.MethodDelete, func() { change(env) })

			resource.apply(newConfig(limits{"*": 10, "role:itil": 5000})).requireFailure("changed while this apply " +
				"waited")
			env.assertLimit(incidents, "svc", 5000)
		})
	}
}

func TestApply_UnmanagedRuleDeletedDuringWait_RunsGateOnFallback(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 500}).withUnmanaged("itil"))
	id := env.addRule(incidents, "itil", 500)
	env.changeDuringWait(http.MethodPatch, func() {
		env.DeleteRow(rulesTable, id)
		env.SimulateRequests("itil", "incident", 400)
	})
	resource.apply(newConfig(limits{"*": 10}).withUnmanaged("itil")).requireFailure("would throttle 1 user")
	env.assertLimit(incidents, "*", 500)
}

func TestApply_WaitAfterOwnWrites_Continues(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{MaxNameLength: 30, IgnoresClientSysID: true})
	resource := env.create(newConfig(limits{"*": 10, "admin": 5, "role:itil": 20}))
	env.changeDuringWait(http.MethodDelete, func() {})
	resource.apply(newConfig(limits{"*": 20, "itil": 50})).requireSuccess()
	fixture.AssertEqual(t, "rule count", env.countRules(incidents), 2)
}

func TestPlan_RuleEditedWhileGateWaits_IsReadAgain(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100, "itil": 500}))
	env.InjectFault(http.MethodGet, simulator.CountsTable, 1, func(exchange *simulator.Exchange) {
		env.editRule(incidents, "itil", 1)
		env.SimulateRequests("itil", "incident", 4)
		simulator.RespondRateLimited("rule", "1")(exchange)
	})
	resource.plan(newConfig(limits{"*": 50, "itil": 500})).requireFailure(blockError)
}
