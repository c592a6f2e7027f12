package e2e

import (
	"regexp"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestPolicyResource_ThrottlingReduction_FailsUntilSuggestedAcceptanceIsAdded(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 1000")).apply()
	env.seedCounts("abel.tuter", 300)
	env.seedCounts("svc_monitoring", 800)

	exemption := "users = { svc_monitoring = 5000 }"
	output := env.writeConfig(policyBlock("p", "all_users = 100", exemption)).runExpectingError("plan").
		assertContains("would throttle 1 user", "abel.tuter "+incidentEndpoint+" 300 2030-01-01T08:00:00Z 1000 100").
		assertNotContains("svc_monitoring GET")
	acceptance := output.findAcceptance()

	env.writeConfig(policyBlock("p", "all_users = 100", exemption, acceptance)).
		apply().
		assertContains("will throttle 1 user", "abel.tuter "+incidentEndpoint+" 300")
	env.assertLimits(incidentEndpoint, "all=100 user:svc_monitoring=5000")
	env.assertEmptyPlan().assertNotContains("Warning")
	env.writeConfig(policyBlock("p", "all_users = 99", exemption, acceptance)).
		runExpectingError("plan").
		assertContains(`accept_throttling = { "abel.tuter" = 99 }`)
	env.writeConfig(policyBlock("p", "all_users = 99", exemption, `on_throttle = "warn"`)).
		plan().
		assertContains("will throttle 1 user")
}

func TestPolicyResource_SavedPlanOrUnknownLimit_GateRunsDuringApply(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 1000")).apply()
	env.writeConfig(policyBlock("p", "all_users = 100")).
		plan("-out=plan").
		assertContains("No active user whose limit decreases has recorded traffic")
	env.seedCounts("itil", 300)
	env.assertNoWrites(func() {
		env.runExpectingError("apply", "plan").assertContains("would throttle 1 user")
		env.writeConfig(`resource "terraform_data" "computed" { input = 100 }`,
			policyBlock("p", "all_users = terraform_data.computed.output")).
			applyExpectingError().
			assertContains("cannot evaluate a policy with unknown values", "would throttle 1 user")
	})
}

func TestPolicyResource_TwoPolicies_WarningsAreNotConsolidated(t *testing.T) {
	env := newTestEnv(t)
	writePolicies := func(limit string) *testEnv {
		return env.writeConfig(policyBlock("p", limit), policyBlock("q", endpointsArg(problemEndpoint), limit))
	}
	writePolicies(
		"all_users = 1000",
	).apply().
		assertContains("is unknown on "+incidentEndpoint, "is unknown on "+problemEndpoint)
	writePolicies(
		"all_users = 10",
	).plan().
		assertContains(incidentEndpoint+" reduces limits", problemEndpoint+" reduces limits")
}

func TestPolicyResource_EmergencyBlock_SuggestedConfigKeepsIt(t *testing.T) {
	env := newFrozenClockEnv(t)
	endpoints := endpointsArg(incidentEndpoint, problemEndpoint)
	env.writeConfig(policyBlock("p", endpoints, "all_users = 1000")).apply()
	env.AddRule(row{"name": "block", "type": "User", "user": env.userID("abel.tuter"), "requests": "1"})
	env.SimulateRequests("abel.tuter", "incident", 50)

	var output commandOutput
	env.assertNoWrites(func() {
		output = env.writeConfig(policyBlock("p", endpoints, "all_users = 2000")).applyExpectingError()
	})
	output.assertContains("would end an emergency block", `"block"`, "49 violations")
	suggestion := regexp.MustCompile(`(?s)overrides = \[.*?\n\s*\]`).FindString(output.raw)
	env.writeConfig(policyBlock("p", endpoints, "all_users = 2000", suggestion)).apply()
	env.assertLimits(incidentEndpoint, "all=2000 user:abel.tuter=1")
	env.assertLimits(problemEndpoint, "all=2000")
}

func TestPolicyResource_UnknownLimit_VerdictIsNotEvaluated(t *testing.T) {
	env := newTestEnv(t)
	env.setenv("SERVICENOW_REVIEW_FILE=review.jsonl")
	env.writeConfig(policyBlock("p", "all_users = length(uuid())")).plan()
	lines := env.drainReviewFile()
	fixture.AssertEqual(t, "line count", len(lines), 1)
	env.newOutput(lines[0]).assertContains(`"verdict":"not_judged","hours_observed":0,"throttled":0,"callers":[]`)
}

// writeSplitConfig replaces policy p with one imported policy for each of its two endpoints, both with lines.
func (env *testEnv) writeSplitConfig(removedBlock string, lines ...string) *testEnv {
	env.t.Helper()
	return env.writeConfig(removedBlock,
		policyBlock("a", lines...), policyImportBlock("a", incidentEndpoint),
		policyBlock("b", append(lines, endpointsArg(problemEndpoint))...), policyImportBlock("b", problemEndpoint))
}

func TestPolicyResource_SplitByImport_DoesNotRenewWildcardAcceptance(t *testing.T) {
	env := newTestEnv(t)
	const acceptance = `accept_throttling = { "*" = 1 }`
	env.writeConfig(policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), "all_users = 1000", acceptance)).
		apply()
	env.seedCounts("itil", 800)
	removedBlock := env.removeWithoutDestroy(policyAddress)
	env.assertNoWrites(func() {
		env.writeSplitConfig(removedBlock, "all_users = 100", acceptance).
			applyExpectingError().assertContains("would throttle 1 user", "itil "+incidentEndpoint+" 800")
		env.writeSplitConfig(removedBlock, "all_users = 1000", acceptance).apply().assertContains("2 imported")
		env.writeSplitConfig("", "all_users = 100", acceptance).
			applyExpectingError().assertContains("would throttle 1 user")
	})
}

func TestPolicyResource_SplitByImport_KeepsEmergencyBlock(t *testing.T) {
	env := newFrozenClockEnv(t)
	const limits = "users = { itil = 500 }"
	env.writeConfig(policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), limits)).apply()
	env.UpdateRow(rulesTable, env.findRuleID(row{}), row{"requests": "1"})
	env.SimulateRequests("itil", "incident", 50)
	env.writeSplitConfig(env.removeWithoutDestroy(policyAddress), limits)
	env.assertNoWrites(func() {
		env.applyExpectingError().assertContains("would end an emergency block", "An import cannot end a block")
	})
}

func TestPolicyResource_DestroyWithOutsideExemptionInUse_SuggestedStepWorks(t *testing.T) {
	env := newFrozenClockEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 100")).apply()
	env.AddRule(row{"type": "User", "user": env.userID("itil"), "requests": "9000"})
	env.SimulateRequests("itil", "incident", 4000)
	env.assertNoWrites(func() {
		env.runExpectingError("destroy", "-auto-approve").
			assertContains("would throttle 1 user", "To destroy the policy, remove its block from the configuration")
	})
	env.writeConfig().apply().assertContains("leaves 1 rule that it did not apply", "1 destroyed")
	env.assertLimits(incidentEndpoint, "user:itil=9000")
}
