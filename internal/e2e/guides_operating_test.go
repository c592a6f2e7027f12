package e2e

import (
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestGuideTwoTeams_SharedEndpoint_BothPlansAreEmpty(t *testing.T) {
	env := newFrozenClockEnv(t).copyExample("two-teams/platform")
	cmdb := env.newSiblingModule().copyExample("two-teams/cmdb")
	cmdb.apply()
	env.apply()
	env.AddRule(row{"name": "by on-call", "type": "User", "user": env.userID("svc_reporting"), "requests": "1"})
	env.assertEmptyPlan().assertNotContains("Warning")
	cmdb.assertEmptyPlan().assertNotContains("Warning")
	env.assertLimits(incidentEndpoint, "all=1000 user:svc_cmdb_sync=5000 user:svc_reporting=1")
}

func TestGuideSplit_ForEachEntry_ImportsWithoutWrites(t *testing.T) {
	skipUnlessSupported(t, "removed blocks", "1.7.0")
	env := newTestEnv(t)
	endpoints := endpointsArg(incidentEndpoint, problemEndpoint)
	env.writeConfig(policyBlock("reads", `for_each = toset(["itsm"])`, endpoints, "all_users = 1000")).apply()
	env.assertNoWrites(
		func() { env.copyExample("split").apply().assertContains("2 imported, 0 added, 0 changed, 0 destroyed") },
	)
	env.assertEmptyPlan()
}

func TestGuideRunaway_UserInOverride_IsBlockedAndRestored(t *testing.T) {
	env := newFrozenClockEnv(t).copyExample("runaway")
	env.writeFile("blocked.auto.tfvars", "")
	env.apply()
	env.SimulateRequests("svc_reporting", "problem", 900)
	env.SimulateRequests("svc_reporting", "incident", 5100)
	env.newUninitializedExample("incident").runScript("incident/find.sh", 0).assertContains(
		"svc_reporting on "+incidentEndpoint+": peak 5100, 200 rejected, suggested limit 6120",
		"svc_reporting on "+problemEndpoint+": peak 900, 0 rejected")

	env.copyExample("runaway").apply().assertContains("will throttle 1 user")
	fixture.AssertEqual(
		t,
		"violations",
		env.SimulateRequests("svc_reporting", "problem", 10)+env.SimulateRequests("svc_reporting", "incident", 10),
		18,
	)

	env.writeFile("blocked.auto.tfvars", "blocked = {}")
	env.apply().assertNotContains("Warning")
	env.assertLimits(problemEndpoint, "all=1000 user:svc_monitoring=5000 user:svc_reporting=4900")
	env.assertLimits(incidentEndpoint, "all=1000 user:svc_monitoring=5000 user:svc_reporting=4900")
}

func TestGuideNightly_DriftOrUnmanagedRule_ExitsNonZero(t *testing.T) {
	env := newTestEnv(t).newUninitializedExample("checks")
	env.mustRun("init")
	policies, err := env.workspace.ReadFile("main.tf")
	fixture.RequireNoError(t, err)
	env.writeConfig(strings.ReplaceAll(policies, "GET /now", "get /api/now")).apply()
	env.writeFile("known-rules.txt", env.runScript("checks/nightly.sh", 1).assertContains("Shipped rule 29").raw)
	env.assertMaxRequests(1, "the nightly job", func() { env.runScript("checks/nightly.sh", 0) })

	override := env.AddRule(row{"name": "override", "type": "User", "user": env.userID("itil")})
	env.runScript("checks/nightly.sh", 2).assertContains(`"override"`, `updated_by = "admin"`)
	env.AddRule(
		row{"name": "stray", "table": "problem", "sys_scope": env.getServerRule("Shipped rule 00")["sys_scope"]},
	)
	env.runScript("checks/nightly.sh", 1).assertContains(`"stray" on ` + problemEndpoint)
	env.DeleteRow(rulesTable, override)
	env.runScript("checks/nightly.sh", 1).
		assertContains(`"stray" on ` + problemEndpoint).
		assertNotContains("Shipped").
		assertAtMost60Lines()
	env.assertEmptyPlan()
}

func (o commandOutput) assertAtMost60Lines() {
	o.t.Helper()
	if lineCount := strings.Count(o.raw, "\n"); lineCount > 60 {
		o.t.Errorf("output has %d lines, expected at most 60:\n%s", lineCount, o.raw)
	}
}

func TestGuideAudit_Script_ReportsEachCategory(t *testing.T) {
	env, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	env.copyExample("checks").writeConfig(policyBlock("incident_reads", "all_users = 1000", env.manyUsersArg(40, 5000),
		"accept_throttling = { svc_9 = 1 }"),
		policyBlock("writes", endpointsArg(problemEndpoint), "for_each = { a = 1 }")).apply()
	env.SimulateRequests("itil", "incident", 900)
	env.SimulateRequests("svc_0", "incident", 4000)
	env.SimulateRequests("svc_1", "incident", 10)
	env.newRecorder()
	clock.Advance(60 * day)
	env.UpdateRow(simulator.UsersTable, env.userID("svc_2"), row{"active": "false"})

	output := env.runScript("checks/audit.sh", 0)
	output.assertContains(
		"loose (1)",
		"5000, suggested limit 12",
		"unused (38)",
		"acceptances (1)",
		"svc_9 on "+incidentEndpoint,
		"strays (30)",
		`"svc_2" is inactive`,
	)
	output.assertAtMost60Lines()
}
