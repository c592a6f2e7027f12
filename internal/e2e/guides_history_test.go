package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestGuideHistory_FromFile_IsNotCopiedIntoState(t *testing.T) {
	baseEnv, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	root, env := baseEnv.newHistoryExample()
	env.AddRule(row{"requests": "5000"})
	env.SimulateRequests("svc_reporting", "incident", 300)
	root.runScript("history/record.sh", 0)
	env.runScript("history/from-file/export.sh", 0)
	history := env.mustReadFile("history.txt").raw

	env.writeConfig(policyBlock("p", "all_users = 5000")).apply()
	env.mustRun("show").assertContains(history)
	env.runScript("plan-output/plan.sh", 0)
	env.mustReadFile("plan.json").assertContains(history)

	env.copyExample("history/from-file").apply()
	env.mustReadFile("terraform.tfstate").assertNotContains(history)
	env.runScript("plan-output/plan.sh", 0)
	env.mustReadFile("plan.json").assertNotContains(history)

	clock.Advance(2 * day)
	env.PurgeExpiredRows()
	env.writeConfig(policyBlock("p", "all_users = 100"))
	env.runExpectingError("plan").assertContains("svc_reporting " + incidentEndpoint + " 300")
}

func TestGuideMigration_Exclusion_AllowsReturnToNormalLimit(t *testing.T) {
	const endpoint = "GET /now/v2/table/cmdb_ci"
	baseEnv, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	root, env := baseEnv.newHistoryExample()
	root.runScript("history/record.sh", 0)
	env.copyExample("migration/normal").apply()
	env.SimulateRequests("svc_cmdb_sync", "cmdb_ci", 610)
	env.copyExample("migration/increased").apply()

	clock.Advance(4 * day)
	fixture.AssertEqual(t, "violations", env.SimulateRequests("svc_cmdb_sync", "cmdb_ci", 42000), 0)
	root.runScript("history/record.sh", 0)
	clock.Advance(2 * day)
	env.copyExample("migration/normal").runExpectingError("plan").assertContains("svc_cmdb_sync " + endpoint + " 42000")

	root.withDirectory(filepath.Join(root.workspace.Dir, "traffic")).copyExample("migration/traffic")
	root.runScript("history/record.sh", 0)
	env.apply().assertContains("throttles no recorded caller", "svc_cmdb_sync "+endpoint+" 610", "2030-01-05")
	env.assertLimits(endpoint, "user:svc_cmdb_sync=1000")
}

func TestGuideResize_200Limits_FollowRecordedDemand(t *testing.T) {
	baseEnv, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	root, env := baseEnv.newHistoryExample()
	env.copyExample("resize").copySubdirectory("resize/suggest")
	const userCount = 4
	tables := make([]string, 50)
	for i := range tables {
		tables[i] = fmt.Sprint("u_table_", i)
		env.AddRow(simulator.TablesTable, row{"name": tables[i]})
	}
	var limits strings.Builder
	limits.WriteString(env.mustReadFile("limits.yaml").raw)
	for i := range userCount {
		env.AddUser(fmt.Sprint("svc_", i))
		fmt.Fprintf(&limits, "svc_%d:\n", i)
		for _, table := range tables {
			fmt.Fprintf(&limits, "  GET /now/v2/table/%s: 5000\n", table)
		}
	}
	env.writeFile("limits.yaml", limits.String())
	root.runScript("history/record.sh", 0)
	env.apply()
	for i := range userCount {
		for _, table := range tables {
			env.SimulateRequests(fmt.Sprint("svc_", i), table, 10*(i+1))
		}
	}
	root.runScript("history/record.sh", 0)
	clock.Advance(90 * day)
	env.SimulateRequests("svc_monitoring", "incident", 300)
	root.runScript("history/record.sh", 0)

	env.runScript("resize/resize.sh", 0).assertContains("0 to add, 5 to change").assertNotContains("would throttle")
	env.apply()
	for _, table := range tables {
		env.assertLimits("GET /now/v2/table/"+table, "user:svc_0=15 user:svc_1=30 user:svc_2=45 user:svc_3=60")
	}
	env.assertLimits(incidentEndpoint, "user:svc_monitoring=450 user:svc_reporting=5000")
}

func TestGuideReport_ViolationsThreeWeeksAgo_AreExplained(t *testing.T) {
	env, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	root, _ := env.newHistoryExample()
	env.AddRule(row{"requests": "500"})
	env.SimulateRequests("svc_reporting", "incident", 1700)
	root.runScript("history/record.sh", 0)
	clock.Advance(21 * day)
	env.SimulateRequests("svc_reporting", "incident", 320)
	env.SimulateRequests("svc_monitoring", "incident", 10)
	root.runScript("history/record.sh", 0)
	fixture.AssertEqual(t, "violations on the instance", len(env.ListRows(simulator.ViolationsTable, nil)), 0)

	root.runScript("report/report.sh", 0)
	root.mustReadFile("usage.html").assertContains("svc_reporting", "svc_monitoring")
	caller := "svc_reporting," + env.userID("svc_reporting") + "," + incidentEndpoint
	root.runScript("report/explain.sh", 0).assertContains(
		"2030-01-01,"+caller+",1700,2030-01-01T08:00:00Z,1200,500,false",
		"2030-01-22,"+caller+",320,2030-01-22T08:00:00Z,0,500,false",
	)
	root.mustReadFile("svc_reporting.html").assertContains("1,200").assertNotContains("svc_monitoring")
}
