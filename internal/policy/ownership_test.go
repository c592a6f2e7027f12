package policy

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func (env *testEnv) countRules(endpoint string) int {
	return len(env.ListRows(rulesTable, row{"rest_api_resource": endpoint}))
}

func (env *testEnv) renameUser(from, to string) {
	env.UpdateRow(simulator.UsersTable, env.UserID(from), row{"user_name": to})
}

func TestApply_EndpointReleased_DeletesOnlyAppliedRules(t *testing.T) {
	t.Parallel()
	entries := limits{"*": 100, "itil": 200, "admin": 300}
	for name, config := range map[string]*Config{"update": newConfig(entries, problems), "destroy": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{})
			resource := env.create(newConfig(entries, incidents, problems))
			env.clock.Advance(time.Minute)
			env.AddUser("svc")
			env.addRule(incidents, "svc", 50)
			duplicateID := env.addRule(incidents, "admin", 300)
			env.editRule(incidents, "itil", 7)

			resource.apply(config).requireSuccess("leaves 3 rules that it did not apply", `user "svc", limit 50`)
			fixture.AssertEqual(t, "rules left", env.countRules(incidents), 3)
			env.assertLimit(incidents, "itil", 7)
			fixture.AssertEqual(t, "rule left for admin", env.findRule(incidents, "admin").ID(), duplicateID)
		})
	}
}

func TestApply_DestroyAfterFailedApply_DeletesItsWrites(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100}))
	env.InjectFault(http.MethodPatch, rulesTable, 100, simulator.RespondStatus(http.StatusBadRequest))
	resource.apply(newConfig(limits{"*": 200, "itil": 500}, incidents, problems)).requireFailure("3 created")

	resource.apply(nil).requireSuccess().assertNotContains("did not apply")
	fixture.AssertEqual(t, "rules left", env.countRules(incidents)+env.countRules(problems), 0)
}

func TestApply_DestroyThatThrottles_OnlyWarns(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"itil": 500}))
	env.addRule(incidents, "*", 5)
	env.SimulateRequests("itil", "incident", 50)
	applied := resource.apply(nil).requireSuccess("will throttle 1 user", "A destroy never fails")
	fixture.AssertEqual(t, "verdict", applied.verdict.Outcome, review.Accepted)
}

func TestApply_UnmanagedUserRenamed_KeepsRuleWhileEntryRemains(t *testing.T) {
	t.Parallel()
	for _, entry := range []string{"svc_reports", "svc_*"} {
		for _, existsAtApply := range []bool{true, false} {
			t.Run(fmt.Sprint(entry, " exists at apply: ", existsAtApply), func(t *testing.T) {
				t.Parallel()
				env := newTestEnv(t, simulator.Quirks{})
				config := newConfig(limits{"*": 100}).withUnmanaged(entry)
				if existsAtApply {
					env.AddUser("svc_reports")
				}
				resource := env.create(config)
				if !existsAtApply {
					env.AddUser("svc_reports")
				}
				env.addRule(incidents, "svc_reports", 5000)
				if !existsAtApply {
					resource.apply(config).requireSuccess()
				}
				env.renameUser("svc_reports", "reporting")

				resource.apply(newConfig(limits{"*": 200}).withUnmanaged(entry)).requireSuccess()
				resource.apply(newConfig(limits{"*": 300}).withUnmanaged(entry)).requireSuccess()
				env.assertLimit(incidents, "reporting", 5000)
				resource.plan(newConfig(limits{"*": 300})).requireFailure("adopts only rules that match")
			})
		}
	}
}

func TestPlan_KeyMeansAnotherUser_AdoptsOnlyExactRule(t *testing.T) {
	t.Parallel()
	for name, unmanaged := range map[string][]string{"unmanaged": {"svc*"}, "managed": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{})
			env.AddUser("svc")
			config := newConfig(limits{"svc": 100}).withUnmanaged(unmanaged...)
			resource := env.create(config)
			env.renameUser("svc", "svc_old")
			env.AddUser("svc")
			env.addRule(incidents, "svc", 5000)

			plan := resource.plan(config)
			plan.requireFailure("adopts only rules that match")
			resource.state = plan.change.State // as terraform apply -refresh-only does
			resource.plan(config).requireFailure("adopts only rules that match")

			env.editRule(incidents, "svc", 100)
			resource.apply(config).requireSuccess("adopts 1 existing rule")
			fixture.AssertEqual(t, "rule count", env.countRules(incidents), 1)
			env.assertLimit(incidents, "svc", 100)
		})
	}
}

func TestApply_AdoptedRuleDeletedAfterPlan_WritesNothing(t *testing.T) {
	t.Parallel()
	for name, isCached := range map[string]bool{"before the second plan": false, "after the second plan": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{})
			resource := env.create(newConfig(limits{"*": 100, "itil": 5}))
			id := env.addRule(problems, "*", 100)
			plan := resource.plan(newConfig(limits{"*": 100, "itil": 5}, incidents, problems))
			plan.requireSuccess("adopts 1 existing rule")
			env.DeleteRow(rulesTable, id)

			if isCached {
				_, err := env.newManager().Apply(t.Context(), plan.change)
				fixture.AssertEqual(t, "error", err, ErrAdoptedRuleDeleted)
			} else {
				plan.apply().requireFailure("adopted_rules")
			}
			fixture.AssertEqual(t, "rule count", env.countRules(problems), 0)
		})
	}
}

func TestDestroy_NameReassignedToAnotherConfiguredUser_DeletesBothRules(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"svc_monitoring": 10, "svc_reporting": 20}))
	successorID := env.UserID("svc_reporting")
	env.UpdateRow(simulator.UsersTable, env.UserID("svc_monitoring"), row{"user_name": "svc_retired"})
	env.UpdateRow(simulator.UsersTable, successorID, row{"user_name": "svc_monitoring"})

	resource.apply(nil).requireSuccess()
	fixture.AssertEqual(t, "remaining rules", len(env.ListManagedRules()), 0)
}

func TestDestroy_RuleRecreatedAfterFailedApplyDeletedIt_KeepsRule(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 10, "admin": 20}))
	env.InjectFault(http.MethodDelete, rulesTable, 1, simulator.PassThrough)
	env.InjectFault(http.MethodDelete, rulesTable, 1, simulator.RespondStatus(http.StatusForbidden))
	resource.apply(newConfig(limits{})).requireFailure("1 deleted")
	env.addRule(incidents, "*", 10)

	resource.apply(nil).requireSuccess("leaves 1 rule")
	env.assertRules(incidents, "*=10")
}
