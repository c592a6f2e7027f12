package policy

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// newMixedPlan returns a saved plan with one create, one update and one delete.
func newMixedPlan(t *testing.T) (*testEnv, *savedPlan) {
	t.Helper()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100, "admin": 5}))
	return env, resource.plan(newConfig(limits{"*": 200, "itil": 500}))
}

func TestApply_MixedChange_RereadsAndThenWritesInOrder(t *testing.T) {
	t.Parallel()
	env, plan := newMixedPlan(t)
	var methods []string
	for _, request := range env.CaptureTraffic(func() { plan.apply().requireSuccess() }).Filter("", rulesTable) {
		methods = append(methods, request.Method)
	}
	fixture.AssertEqual(t, "requests for rules", fmt.Sprint(methods), "[GET GET POST PATCH DELETE]")
	env.assertLimit(incidents, "*", 200)
}

func TestApply_EditAfterRulesAreCached_WritesNothing(t *testing.T) {
	t.Parallel()
	env, plan := newMixedPlan(t)
	manager := env.newManager()
	_, _, err := manager.Store.ListVisibleRules(t.Context())
	fixture.RequireNoError(t, err)
	env.editRule(incidents, "*", 7)

	applied := plan.applyWith(manager).requireFailure()
	fixture.AssertEqual(t, "is a stale plan", errs.Is[*reconcile.StalePlanError](applied.err), true)
	env.assertLimit(incidents, "admin", 5)
}

func TestApply_EditDuringWait_IsNotOverwritten(t *testing.T) {
	t.Parallel()
	env, plan := newMixedPlan(t)
	env.InjectFault(http.MethodPost, rulesTable, 1, func(exchange *simulator.Exchange) {
		env.editRule(incidents, "*", 7)
		simulator.RespondRateLimited("rule", "1")(exchange)
	})
	plan.apply().requireFailure("while this apply waited")
	env.assertLimit(incidents, "*", 7)
}

func TestApply_TrafficDuringWait_RunsGateAgain(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100}))
	env.InjectFault(http.MethodPatch, rulesTable, 1, func(exchange *simulator.Exchange) {
		env.SimulateRequests("itil", "incident", 80)
		simulator.RespondRateLimited("rule", "1")(exchange)
	})
	resource.apply(newConfig(limits{"*": 50})).requireFailure("would throttle 1 user", "wrote 0 of 1")
	env.assertLimit(incidents, "*", 100)
}
