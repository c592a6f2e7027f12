package policy

import (
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const blockError = "would end an emergency block"

// newBlockedEnv returns a policy with a default of 100 and 500 for svc, whose rule was edited to 1 outside Terraform
// and is rejecting requests.
func newBlockedEnv(t *testing.T) (*testEnv, *testResource) {
	t.Helper()
	env := newTestEnv(t, simulator.Quirks{})
	env.AddUser("svc", "itil")
	resource := env.create(newConfig(limits{"*": 100, "svc": 500}))
	env.editRule(incidents, "svc", 1)
	fixture.AssertEqual(t, "rejected requests", env.SimulateRequests("svc", "incident", 4), 3)
	return env, resource
}

func TestPlan_EmergencyBlock_EndsOnlyWithNewLimit(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		config *Config
		// expected is svc's limit after the apply, or 0 if the plan must fail.
		expected int64
	}{
		"unchanged":                  {newConfig(limits{"*": 100, "svc": 500}), 0},
		"unrelated change":           {newConfig(limits{"*": 200, "svc": 500}), 0},
		"entry removed":              {newConfig(limits{"*": 100}), 0},
		"same number in an override": {newConfig(limits{"*": 100}).withOverride(incidents, limits{"svc": 500}), 0},
		"new number":                 {newConfig(limits{"*": 100, "svc": 501}), 501},
		"block kept": {
			newConfig(limits{"*": 100, "svc": 500}).withOverride(incidents, limits{"svc": 1}), 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, resource := newBlockedEnv(t)
			applied := resource.apply(test.config)
			if test.expected == 0 {
				applied.requireFailure(blockError, "svc on "+incidents+", 3 violations", "users = { svc = 1 }",
					"remove its block from the configuration")
			} else {
				applied.requireSuccess()
			}
			env.assertLimit(incidents, "svc", max(test.expected, 1))
		})
	}
}

func TestPlan_ExemptionRemovedOutsideTerraform_IsEmergencyBlock(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(env *testEnv, id string){
		"deactivated": func(env *testEnv, id string) { env.UpdateRow(rulesTable, id, row{"active": "false"}) },
		"deleted":     func(env *testEnv, id string) { env.DeleteRow(rulesTable, id) },
	} {
		for _, audience := range []string{"svc", "role:itil"} {
			t.Run(name+" "+audience, func(t *testing.T) {
				t.Parallel()
				env := newTestEnv(t, simulator.Quirks{})
				env.AddUser("svc", "itil")
				resource := env.create(newConfig(limits{"*": 2, audience: 500}))
				remove(env, env.findRule(incidents, audience).ID())
				env.SimulateRequests("svc", "incident", 4)

				resource.plan(newConfig(limits{"*": 2, audience: 500})).requireFailure(blockError, "users = { svc = "+
					"2 }")
				resource.apply(newConfig(limits{"*": 2, audience: 500}).withOverride(incidents, limits{"svc": 2})).
					requireSuccess()
				env.assertLimit(incidents, "svc", 2)
			})
		}
	}
}

func TestPlan_ViolationsAreRateLimited_WaitsAndFails(t *testing.T) {
	t.Parallel()
	env, resource := newBlockedEnv(t)
	env.InjectFault(http.MethodGet, simulator.ViolationsTable, 2, simulator.RespondRateLimited("rule", "1"))
	resource.plan(newConfig(limits{"*": 200, "svc": 500})).requireFailure(blockError)
}

func TestPlan_ViolationsAreUnreadable_FailsUnlessLimitIsNew(t *testing.T) {
	t.Parallel()
	env, resource := newBlockedEnv(t)
	env.DenyAccess(simulator.ViolationsTable)
	resource.plan(newConfig(limits{"*": 200, "svc": 500})).requireFailure("may end an emergency block")
	resource.plan(newConfig(limits{"*": 100, "svc": 600})).requireSuccess()
}

func TestPlan_ViolationsOlderThanLastHour_AreNoBlock(t *testing.T) {
	t.Parallel()
	env, resource := newBlockedEnv(t)
	env.clock.Advance(time.Hour + 29*time.Minute) // the last minute of the next clock hour
	resource.plan(newConfig(limits{"*": 100, "svc": 500})).requireFailure(blockError)
	env.clock.Advance(time.Minute)
	resource.apply(newConfig(limits{"*": 100, "svc": 500})).requireSuccess()
	env.assertLimit(incidents, "svc", 500)
}

func TestPlan_Import_KeepsEmergencyBlock(t *testing.T) {
	t.Parallel()
	env, _ := newBlockedEnv(t)
	imported := env.newResource()
	imported.planImport(newConfig(limits{"*": 100, "svc": 500})).requireFailure(blockError, "An import cannot")

	imported.planImport(newConfig(limits{"*": 100, "svc": 1})).apply().requireSuccess()
	imported.apply(newConfig(limits{"*": 100, "svc": 500})).requireSuccess()
	env.assertLimit(incidents, "svc", 500)
}

func TestPlan_Import_DoesNotRenewAcceptance(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, "*", 100)
	env.SimulateRequests("itil", "incident", 80)
	config := newConfig(limits{"*": 50})
	config.Accepted = limits{"*": 1}
	env.newResource().planImport(config).requireFailure("would throttle 1 user")
}

func TestPlan_WriteOfFailedApply_IsAppliedOnlyIfThisAccountWroteIt(t *testing.T) {
	t.Parallel()
	for name, isOwnWrite := range map[string]bool{"committed": true, "repeated outside Terraform": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{})
			env.AddUser("svc")
			resource := env.create(newConfig(limits{"*": 100, "svc": 500}))
			fault := simulator.RespondStatus(http.StatusGatewayTimeout)
			if isOwnWrite {
				fault = simulator.WithDelayedCommit(fault)
			}
			env.InjectFault(http.MethodPatch, rulesTable, 100, fault)
			resource.apply(newConfig(limits{"*": 100, "svc": 1})).requireFailure()
			env.ClearFaults()
			if env.CommitDelayedWrites(); !isOwnWrite {
				env.editRule(incidents, "svc", 1)
			}
			env.SimulateRequests("svc", "incident", 4)

			if reverted := resource.apply(newConfig(limits{"*": 100, "svc": 500})); isOwnWrite {
				reverted.requireSuccess()
			} else {
				reverted.requireFailure(blockError)
			}
		})
	}
}

func TestPlan_DeleteOfFailedApply_IsNoBlock(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.AddUser("svc")
	resource := env.create(newConfig(limits{"*": 2, "svc": 500}))
	env.InjectFault(http.MethodPost, rulesTable, 100, simulator.RespondStatus(http.StatusBadRequest))
	resource.apply(newConfig(limits{"*": 2}, incidents, problems)).requireFailure("1 deleted")
	env.ClearFaults()
	env.SimulateRequests("svc", "incident", 4)

	resource.apply(newConfig(limits{"*": 2, "svc": 500})).requireSuccess()
	env.assertLimit(incidents, "svc", 500)
}

func TestPlan_IncreaseWithoutDrift_ReadsNoTraffic(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 2}))
	env.SimulateRequests("itil", "incident", 4)
	captured := env.CaptureTraffic(func() { resource.plan(newConfig(limits{"*": 200})).requireSuccess() })
	fixture.AssertEqual(t, "request count", len(captured.Requests), 1)
}

func TestPlan_RuleAddedOutsideTerraform_IsBlockUntilUserHasNewLimit(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000}))
	env.addRule(incidents, "itil", 1)
	env.SimulateRequests("itil", "incident", 50)
	resource.plan(newConfig(limits{"*": 2000})).requireFailure(blockError)
	resource.plan(newConfig(limits{"*": 1000}).withWarnOnly()).requireSuccess("will end an emergency block")
	resource.plan(newConfig(limits{"*": 1000}).withOverride(incidents, limits{"itil": 500})).
		requireSuccess("sets a new limit that ends an emergency block")
}

func TestPlan_LimitReducedOutsideTerraform_IsBlockOnceItRejects(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	config := newConfig(limits{"*": 1000})
	resource := env.create(config)
	env.editRule(incidents, "*", 5)
	resource.plan(config).requireSuccess().assertNotContains("emergency")
	env.SimulateRequests("itil", "incident", 50)
	resource.plan(config).requireFailure(blockError, "all_users = 5 }")
	resource.apply(newConfig(limits{"*": 1000}).withOverride(incidents, limits{"*": 999})).requireSuccess()
	env.assertRules(incidents, "*=999")
}

func TestPlan_RuleWrittenByFailedApply_IsNotBlock(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	applied := newConfig(limits{"*": 1000, "admin": 5})
	resource := env.create(applied)
	env.failWrites(http.MethodDelete, http.StatusBadRequest)
	resource.apply(newConfig(limits{"*": 1000, "itil": 1})).requireFailure()
	env.ClearFaults()
	fixture.AssertEqual(t, "violations", env.SimulateRequests("itil", "incident", 50), 49)

	resource.apply(applied).requireSuccess()
	env.assertRules(incidents, "*=1000 admin=5")
}

func TestPlan_OutsideRuleEqualToUncommittedWrite_IsBlock(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	applied := newConfig(limits{"*": 1000, "admin": 5})
	resource := env.create(applied)
	env.failWrites(http.MethodPost, http.StatusInternalServerError)
	env.failWrites(http.MethodPatch, http.StatusInternalServerError)
	resource.apply(newConfig(limits{"*": 1000, "admin": 1, "itil": 1})).requireFailure()
	env.ClearFaults()
	blockID := env.addRule(incidents, "itil", 1)
	env.SimulateRequests("itil", "incident", 50)
	resource.plan(applied).requireFailure(blockError)

	env.DeleteRow(rulesTable, blockID)
	resource.apply(applied).requireSuccess()
	env.editRule(incidents, "admin", 1)
	env.SimulateRequests("admin", "incident", 50)
	resource.plan(applied).requireFailure(blockError)
}
