package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// recordDays advances clock by days. Every 12 hours it simulates 20 requests by itil and applies recorder.
func (env *testEnv) recordDays(clock *simulator.Clock, recorder *testEnv, days int) {
	env.t.Helper()
	for range 2 * days {
		clock.Advance(day / 2)
		env.SimulateRequests("itil", "incident", 20)
		recorder.apply()
	}
}

func TestHistoryResource_WeeklyJobCountsCleared_GateFailsReduction(t *testing.T) {
	env, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	env.writeConfig(policyBlock("p", "all_users = 5000")).apply()
	env.SimulateRequests("svc_reporting", "incident", 4500)
	var recorder *testEnv
	env.assertNoWrites(func() {
		recorder = env.newRecorder()
		env.recordDays(clock, recorder, 3)
	})
	recorder.assertOutputs("days", "3")
	fixture.AssertEqual(
		t,
		"the job's counts",
		len(env.ListRows(simulator.CountsTable, row{"user": env.userID("svc_reporting")})),
		0,
	)
	env.assertMaxRequests(1, "an unchanged plan", func() { env.assertEmptyPlan() })

	env.writeConfig(policyBlock("p", "all_users = 300")).runExpectingError("plan").
		assertContains("svc_reporting "+incidentEndpoint+" 4500 2030-01-01T08:00:00Z 5000 300").
		assertContains("73 hours (3 days) observed", "weekly job")
	env.writeConfig(policyBlock("p", "all_users = 4600", "min_evidence_days = 3")).
		plan().
		assertContains("svc_reporting " + incidentEndpoint + " 4500")
	env.writeConfig(policyBlock("p", "all_users = 4600", "min_evidence_days = 4")).
		runExpectingError("plan").
		assertContains("insufficient evidence")

	const callers = "[for c in data.servicenow_rate_limit_callers.%s.callers : [c.user, c.requests_per_hour, " +
		"c.suggested_limit, c.last_seen]]"
	env.writeConfig(
		policyBlock("p", "all_users = 5000"),
		dataBlock("rate_limit_callers", "all"),
		outputBlock("all", fmt.Sprintf(callers, "all")),
		dataBlock(
			"rate_limit_callers",
			"recent",
			`since = "48h"`,
		),
		outputBlock("recent", fmt.Sprintf(callers, "recent")),
		dataBlock("rate_limit_usage", "p", fmt.Sprintf("rule_id = %q", env.findRuleID(row{}))),
		outputBlock("usage", "[for r in data.servicenow_rate_limit_usage.p.rules : [r.peak_user, r.suggested_limit]]"),
	).apply()
	const daily = `["itil", 5000, 24, "2030-01-04T08:00:00Z"]`
	env.assertOutputs(
		"all",
		`[["svc_reporting", 5000, 5400, "2030-01-01T08:00:00Z"], `+daily+"]",
		"recent",
		"["+daily+"]",
		"usage",
		`[["svc_reporting", 5400]]`,
	)

	// Two days without a recording are unobserved, and a shorter retention expires the job's demand.
	clock.Advance(3*day + time.Minute)
	env.SimulateRequests("itil", "incident", 20)
	env.writeConfig(policyBlock("p", "all_users = 4600")).
		runExpectingError("plan").
		assertContains("last recorded at 2030-01-04T08:00:00Z", "history is out of date")
	recorder.writeConfig(fmt.Sprintf(historyConfig, "retention_days = 5")).apply()
	env.writeConfig(policyBlock("p", "all_users = 300")).plan().assertContains("throttles no recorded caller")
}

func TestRuleResource_ReductionBelowHistory_Warns(t *testing.T) {
	env, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	env.writeConfig(ruleBlock("a", "requests_per_hour = 5000")).apply()
	env.SimulateRequests("itil", "incident", 4500)
	recorder := env.newRecorder()
	clock.Advance(3 * day)
	env.writeConfig(ruleBlock("a")).plan().assertContains("may throttle 1 user", "itil: peak 4500")

	const exclusion = `exclusions = [{ user = "itil", from = "2030-01-01", to = "2030-01-01" }]`
	recorder.writeConfig(fmt.Sprintf(historyConfig, exclusion)).apply()
	env.plan().
		assertContains("without excluded traffic", "itil, from 2030-01-01").
		assertNotContains("may throttle 1 user")
}

func TestHistoryResource_RepeatedOrFailedRecording_PreservesData(t *testing.T) {
	env := newFrozenClockEnv(t)
	env.AddRule(row{})
	env.SimulateRequests("itil", "incident", 150)
	env.writeConfig(fmt.Sprintf(historyConfig, "")).apply().assertContains("starts an empty history")
	readDemand := func() string {
		recorded, err := history.Decode(env.readHistoryOutput())
		fixture.RequireNoError(t, err)
		return fmt.Sprint(recorded.Demand)
	}
	first := readDemand()
	env.apply().assertNotContains("Warning")
	fixture.AssertEqual(t, "the demand after a second recording", readDemand(), first)

	env.DenyAccess(simulator.ViolationsTable)
	env.applyExpectingError().assertContains("Unable to record rate limit history")
	env.ClearACLs()
	env.SimulateClone()
	env.apply().assertNotContains("Warning")
	env.AddCount("deleted", env.userID("admin"), startTime, 5)
	env.apply().assertContains("Some traffic was not recorded", "- admin")
	fixture.AssertEqual(t, "the demand after a failure and a clone", readDemand(), first)

	env.applyExpectingError("-replace=servicenow_rate_limit_history.all").assertContains("would lose all")
	env.plan("-destroy").assertContains("destroys the recorded history")
	env.mustRun("taint", "servicenow_rate_limit_history.all")
	env.plan().assertContains("starts an empty history", "terraform untaint")
}

func TestProviderHistory_Unusable_FailsOnlyReductions(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 1000")).apply()
	intact := env.newRecorder().readHistoryOutput()
	otherHistory, err := history.Encode(usage.NewHistory("old.example"))
	fixture.RequireNoError(t, err)
	for cause, text := range map[string]string{
		"is corrupt":       intact[:len(intact)-9],
		"newer format":     strings.Replace(intact, "/2 ", "/3 ", 1),
		"another instance": otherHistory,
	} {
		env.setHistory(text)
		env.writeConfig(policyBlock("p", "all_users = 2000")).plan().assertNotContains("Warning")
		env.writeConfig(policyBlock("p", "all_users = 100")).
			runExpectingError("plan").
			assertContains("Unable to determine which users", cause).
			assertNotContains(text)
		env.writeConfig(policyBlock("p", "all_users = 1000"), dataBlock("rate_limit_callers", "all")).
			runExpectingError("plan").
			assertContains(cause)
	}
	env.setenv("SERVICENOW_FORMER_HOSTS=old.example")
	for _, text := range []string{otherHistory, "", intact + "\n"} {
		env.setHistory(text)
		env.writeConfig(policyBlock("p", "all_users = 100")).plan().assertContains("throttles no recorded caller")
	}
}

// In both fixtures, svc_fixture made 800 requests to incidents in the 08:00 hour.
const fixturePeak = "svc_fixture " + incidentEndpoint + " 800 2030-01-01T08:00:00Z"

func TestHistoryResource_Version1State_Upgrades(t *testing.T) {
	env, clock := newTestEnvWithClock(t, simulator.Quirks{})
	clock.Advance(2 * day)
	recorder := env.newSiblingModule()
	recorder.loadStateFixture("history-v1.tfstate")
	env.AddRule(row{"requests": "1000"})
	env.writeConfig(policyBlock("p", "all_users = 100"), policyImportBlock("p", incidentEndpoint))
	for range 2 { // as it was written, and then recorded again
		env.setHistory(recorder.readHistoryOutput())
		env.runExpectingError("plan").assertContains(fixturePeak, "25 hours observed")
		printed := recorder.writeConfig(fmt.Sprintf(historyConfig, "")).apply().assertContains("0 added", "0 destroyed")
		// Terraform 1.5 takes one update to drop the mark of sensitivity that a later CLI put in the fixture.
		if mirror.CLI.HasFeaturesOf("1.6.0") {
			printed.assertContains("0 changed")
		}
	}
	recorder.apply().assertContains("0 added, 0 changed")
}

func TestPolicyResource_Version1ErasedDemand_Decodes(t *testing.T) {
	env := newFrozenClockEnv(t)
	env.loadStateFixture("policy-erased-v1.tfstate")
	env.AddRule(row{"requests": "2000"})
	env.writeConfig(policyBlock("p", "all_users = 2000")).assertEmptyPlan().assertNotContains("Warning")
	env.writeConfig(policyBlock("p", "all_users = 100")).runExpectingError("plan").assertContains(fixturePeak)
}

func TestProviderHistory_Unknown_FailsOnlyReductions(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 100")).apply()
	env.writeFile("provider.tf", `resource "terraform_data" "late" { input = "" }
provider "servicenow" { history = terraform_data.late.output }`)
	env.writeConfig(policyBlock("p", "all_users = 50")).
		runExpectingError("plan").
		assertContains("history cannot be used yet")
	env.writeConfig(policyBlock("p", "all_users = 200")).apply()
	env.assertLimits(incidentEndpoint, "all=200")
}

// migrationConfig is the configuration of the fixture history-v2.tfstate.
var migrationConfig = fmt.Sprintf(historyConfig,
	`exclusions = [{ user = "svc_fixture", from = "2030-01-03", to = "2030-01-03" }]`)

// In history-v2.tfstate, svc_fixture's demand at 08:00 on the first three days of 2030 was 500, 800 and 1,300. Its
// limit was 1,000, so the third day has 300 violations.
func TestHistoryResource_Version2State_ServesGateAndDataSources(t *testing.T) {
	env, clock := newTestEnvWithClock(t, simulator.Quirks{})
	clock.Advance(30 * day)
	recorder := env.newSiblingModule()
	recorder.loadStateFixture("history-v2.tfstate")
	ruleID := env.AddRule(row{"requests": "1000"})
	recorder.writeConfig(migrationConfig).apply().assertContains("0 added", "0 destroyed").assertNotContains("Warning")
	env.setHistory(recorder.readHistoryOutput())

	env.writeConfig(policyBlock("p", "all_users = 100"), policyImportBlock("p", incidentEndpoint)).
		runExpectingError("plan").
		assertContains(incidentEndpoint+" 800 2030-01-02T08:00:00Z", "svc_fixture, from 2030-01-03 to 2030-01-03")

	callers := func(label string, arguments ...string) string {
		return dataBlock("rate_limit_callers", label, arguments...) + outputBlock(label, fmt.Sprintf(
			"[for c in data.servicenow_rate_limit_callers.%s.callers : "+
				"[c.peak_demand, c.violations, c.utilization, c.suggested_limit]]", label))
	}
	env.writeConfig(
		callers("all", `since = "90d"`),
		callers("first", `until = "2030-01-02T00:00:00Z"`),
		callers("excluded", `since = "28d"`, `until = "27d"`),
		dataBlock("rate_limit_usage", "u", fmt.Sprintf("rule_id = %q", ruleID), `until = "1d"`),
		outputBlock("usage", "[for r in data.servicenow_rate_limit_usage.u.rules : [r.violations, r.suggested_limit]]"),
	).apply().assertNotContains("Warning")
	env.assertOutputs("all", "[[1300, 300, 1.3, 960]]", "first", "[[500, 0, 0.5, 600]]",
		"excluded", "[[1300, 300, 1.3, null]]", "usage", "[[300, 960]]")
}

func TestCallersDataSource_UntilInVersion1History_WarnsOrFails(t *testing.T) {
	env, clock := newTestEnvWithClock(t, simulator.Quirks{})
	clock.Advance(2 * day)
	recorder := env.newSiblingModule()
	recorder.loadStateFixture("history-v1.tfstate")
	env.setHistory(recorder.readHistoryOutput())
	env.writeConfig(
		dataBlock("rate_limit_callers", "compacted", `until = "2030-01-01T12:00:00Z"`),
		dataBlock("rate_limit_usage", "empty", `since = "1d"`, `until = "2d"`),
	).runExpectingError("plan").assertContains("compacted before until", "- svc_fixture", "must be later than since")
}
