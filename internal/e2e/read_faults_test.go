package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestRefresh_PageFailsPersistently_FailsOnceAndKeepsState(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(env.manyRulesBlock(15), `data "servicenow_rate_limit_counts" "all" {}`).apply()
	env.setenv("SERVICENOW_PAGE_SIZE=20", "SERVICENOW_MAX_ATTEMPTS=3")
	env.InjectFault(http.MethodGet, rulesTable, 1, simulator.PassThrough)
	env.InjectFault(http.MethodGet, rulesTable, simulator.Always, simulator.RespondStatus(500))
	traffic := env.captureTraffic(func() {
		env.applyExpectingError("-refresh-only").assertContains("500 Internal Server Error", "increase max_attempts")
	})
	fixture.AssertEqual(t, "requests for the first page and the failing page", len(traffic.Requests), 1+3)
	env.assertStateMatchesServer(15)
}

func TestRefresh_HiddenRule_FailsOnlyForThatRule(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(env.manyRulesBlock(6)).apply()
	env.DeleteRow(rulesTable, env.getServerRule("Rule 0").ID())
	env.DeleteRow(rulesTable, env.getServerRule("Rule 1").ID())
	hidden := env.getServerRule("Rule 2").ID()

	env.HideRows(rulesTable, matchID(hidden))
	env.runExpectingError("plan").
		assertContains("hides rule " + hidden).
		assertNotContains("hides rule " + env.readStateRules()["many.0"].getAttribute("id"))
	env.HideRows(rulesTable, matchID(env.FindID(rulesTable, "Shipped rule 00")))
	env.apply().assertContains("2 added, 0 changed")
	env.assertStateMatchesServer(6)
}

func TestRefresh_UnverifiableDeletion_Warns(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{OmitsTotalCount: true})
	env.writeConfig(ruleBlock("a")).apply()
	env.DeleteRow(rulesTable, env.getServerRule("a").ID())
	env.plan().assertContains("may be hidden by an ACL", "1 to add")
	env.DenyAccess(simulator.AggregateAPI)
	env.plan().assertContains("may be hidden by an ACL", "1 to add")
}

func TestRefresh_MissingColumn_ErrorNamesColumn(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply()
	for _, column := range []string{"requests", "active", "user", "sys_id"} {
		env.ClearACLs()
		env.HideColumn(rulesTable, column, nil)
		env.runExpectingError("plan").assertContains("is missing the column " + column)
	}
}

func TestSlowInstance_ViolationCountTimesOut_RecordingAndGateWarn(t *testing.T) {
	const warning = "Unable to detect rows of " + simulator.ViolationsTable + " that an ACL filters"
	env, _ := newTestEnvWithClock(
		t,
		simulator.Quirks{
			SlowCountTable:               simulator.ViolationsTable,
			MaxRowsWithinQuota:           200,
			ExcludesViolationsFromCounts: true,
		},
	)
	env.writeConfig(policyBlock("p", "all_users = 500")).apply()
	env.SimulateRequests("svc_reporting", "incident", 800)

	recorder := env.newSiblingModule().writeConfig(fmt.Sprintf(historyConfig, ""))
	recorder.apply().assertContains(warning).assertNotContains("gateway")

	// The demand of 800 includes the 300 violations.
	t.Log(
		env.writeConfig(policyBlock("p", "all_users = 400")).
			runExpectingError("plan").
			assertContains(warning, " 800 ").
			raw,
	)
	env.writeConfig(policyBlock("p", "all_users = 400", "users = { svc_reporting = 800 }")).
		apply().
		assertContains(warning)
	env.assertLimits(incidentEndpoint, "all=400 user:svc_reporting=800")
}
