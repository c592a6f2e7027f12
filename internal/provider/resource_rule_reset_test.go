package provider

import (
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// countViolations sends requestCount requests as the user itil, and returns how many the instance rejected.
func (env *protocolEnv) countViolations(requestCount int) int {
	env.t.Helper()
	count, err := env.SendRequests(env.t.Context(), "itil", http.MethodGet, "/api/now/v2/table/incident", requestCount)
	fixture.RequireNoError(env.t, err)
	return count
}

// newPendingResetEnv returns an environment with an applied rule "a" whose configuration has a new reset_trigger.
func newPendingResetEnv(t *testing.T) *protocolEnv {
	t.Helper()
	env := newProtocolEnv(t)
	rule := env.addRuleResource("a", nil)
	env.apply().assertSuccess()
	rule.config["reset_trigger"] = "one"
	return env
}

func TestResetTrigger_SetOrChanged_ResetsCounts(t *testing.T) {
	env := newProtocolEnv(t)
	rule := env.addRuleResource("a", blockArgs{"requests_per_hour": 2})
	env.apply().assertSuccess()
	fixture.AssertEqual(t, "violations before the reset", env.countViolations(3), 1)

	for _, value := range []string{"one", "two"} {
		rule.config["reset_trigger"] = value
		env.apply().assertSuccess("resets the current hour's counts")
		fixture.AssertEqual(t, "violation rows", len(env.ListRows(simulator.ViolationsTable, nil)), 0)
		fixture.AssertEqual(t, "violations after trigger "+value, env.countViolations(3), 1)
	}
	delete(rule.config, "reset_trigger")
	env.apply().assertNoDiagnostics()
	fixture.AssertEqual(t, "violations after removing the trigger", env.countViolations(1), 1)
	env.assertColumns("a", simulator.Row{"requests": "2"})
}

func TestResetTrigger_FirstValueAfterImport_IsOnlyRecorded(t *testing.T) {
	env := newProtocolEnv(t)
	env.AddRule(simulator.Row{"name": "a", "requests": "2147483647"})
	rule := env.addRuleResource("a", blockArgs{"requests_per_hour": 2147483647, "reset_trigger": "one"})
	env.importResource(rule, "a").assertSuccess()
	env.plan().assertSuccess("only recorded")
	fixture.AssertEqual(t, "PATCH requests", len(env.applyAndListPatches()), 0)

	rule.config["reset_trigger"] = "two"
	if patches := env.applyAndListPatches(); len(patches) != 2 || patches[0].Body["requests"] != "2147483646" ||
		patches[1].Body["requests"] != "2147483647" {
		t.Errorf("PATCH requests = %v, expected the limits 2147483646 and 2147483647", patches)
	}
}

func TestResetTrigger_ZeroLimit_FailsWithoutWrite(t *testing.T) {
	env := newProtocolEnv(t)
	env.AddRule(simulator.Row{"name": "a", "requests": ""})
	rule := env.addRuleResource("a", blockArgs{"requests_per_hour": 0, "reset_trigger": "one"})
	env.importResource(rule, "a").assertSuccess()
	env.apply().assertSuccess()
	rule.config["reset_trigger"] = "two"
	env.apply().assertError("no positive limit")
	env.assertColumns("a", simulator.Row{"requests": ""})
}

func TestResetTrigger_RestoreFails_ReportsOriginalLimit(t *testing.T) {
	env := newPendingResetEnv(t)
	env.InjectFault(http.MethodPatch, simulator.RulesTable, 1, simulator.PassThrough)
	env.InjectFault(http.MethodPatch, simulator.RulesTable, simulator.Always, simulator.RespondStatus(500))
	env.apply().assertError("may still be 101", "the original limit, 100")

	env.ClearFaults()
	env.apply().assertSuccess()
	env.assertColumns("a", simulator.Row{"requests": "100"})
}

func TestResetTrigger_UnconfirmedFirstWrite_RestoresLimit(t *testing.T) {
	env := newPendingResetEnv(t)
	env.InjectFault(http.MethodPatch, simulator.RulesTable, 1, simulator.AfterCommit(func(x *simulator.Exchange) {
		env.InjectFault(http.MethodGet, simulator.RulesTable, simulator.Always, simulator.RespondStatus(500))
		simulator.RespondStatus(403)(x)
	}))
	env.apply().assertError("403 Forbidden").assertNotContains("may still be")
	env.assertColumns("a", simulator.Row{"requests": "100"})
}

func TestResetTrigger_CloneAfterPlan_FailsWithReplanHint(t *testing.T) {
	env := newPendingResetEnv(t)
	result := env.plan().assertSuccess()
	env.SimulateClone()
	env.applyPlan(result).assertError("Plan again")
}
