package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

// copyLegacyExample copies an example from a previous release's manual. These configurations must remain compatible.
func (env *testEnv) copyLegacyExample(name string) *testEnv {
	env.t.Helper()
	fixture.RequireNoError(env.t, env.workspace.CopyModule(filepath.Join("testdata", "legacy-examples", name)))
	return env
}

func TestLegacyExample_IncidentRules_EnforcesLimits(t *testing.T) {
	env := newFrozenClockEnv(t).copyLegacyExample("incident-rules")
	env.apply()
	env.assertStateMatchesServer(4)
	fixture.AssertEqual(t, "violations", env.countViolations(205), 5)
	env.assertEmptyPlan().assertNotContains("Warning")
}

func TestLegacyExample_WholeTable_CreatesRulePerEndpoint(t *testing.T) {
	env := newFunctionEnv(t).copyLegacyExample("whole-table-as-rules")
	env.apply()
	env.assertStateMatchesServer(18)
	env.assertColumns("DELETE /now/v1/table/change_request/{sys_id}", row{"version": "v1", "table": "change_request"})
	env.assertEmptyPlan().assertNotContains("Warning")
}

func TestLegacyExample_IntegrationBudgets_CreatesUserRules(t *testing.T) {
	env := newTestEnv(t).copyLegacyExample("integration-budgets")
	env.apply()
	env.assertStateMatchesServer(5)
	env.assertColumns(
		"svc_reporting GET /now/v1/stats/incident",
		row{"requests": "60", "user": env.userID("svc_reporting")},
	)
	env.assertEmptyPlan().assertNotContains("Warning")
}

func TestLegacyExample_PullRequestGate_EvaluatesAllPlannedRules(t *testing.T) {
	env := newFunctionEnv(t).copyLegacyExample("pull-request-gate")
	env.apply()
	env.assertEmptyPlan().assertNotContains("Warning")
	env.seedRuleCounts("Incident reads by svc_monitoring", "svc_monitoring", 3000)
	env.seedRuleCounts("Incident reads", "svc_reporting", 600)

	// The gate ignores a peak that already exceeds the current limit, and a deleted user.
	env.seedRuleCounts("Incident reads", "svc_cmdb_sync", 1003)
	env.plan()
	env.DeleteRow(simulator.UsersTable, env.userID("svc_cmdb_sync"))

	env.plan("-var=default_limit=600")
	env.runExpectingError("plan", "-var=default_limit=599").
		assertContains("svc_reporting on " + incidentEndpoint + ": peak 600, planned limit 599")
	env.runExpectingError("plan", "-var=user_limits={}").
		assertContains("svc_monitoring on " + incidentEndpoint + ": peak 3000, planned limit 1000")
	env.runExpectingError("plan", "-var=user_limits={svc_monitoring=5000,svc_reporting=10}").
		assertContains("peak 600, planned limit 10")
}

func TestLegacyExample_AfterApply_PlanIsEmpty(t *testing.T) {
	directories, err := os.ReadDir(filepath.Join("testdata", "legacy-examples"))
	fixture.RequireNoError(t, err)
	for _, directory := range directories {
		t.Run(directory.Name(), func(t *testing.T) {
			env := newTestEnv(t)
			if directory.Name() == "history-with-try" { // it reads the state in ../traffic
				var root *testEnv
				root, env = env.newHistoryExample()
				root.runScript("history/record.sh", 0)
			}
			env.copyLegacyExample(directory.Name())
			for _, name := range []string{"main.tf", "gate.tf"} {
				if text, _ := env.workspace.ReadFile(name); strings.Contains(text, "provider::") {
					skipUnlessSupported(t, "provider functions", toolchain.FunctionsVersion)
				}
			}
			env.setenv("TF_VAR_environment=production", "TF_VAR_check_strays=true")
			env.apply()
			env.assertEmptyPlan().assertNotContains("Warning")
		})
	}
}
