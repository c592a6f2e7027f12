package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

// The guides embed the configurations and scripts under examples, and these tests run the same files.

// runScript runs the example script name with the CLI under test on PATH as terraform, and with -auto-approve. It stops
// the test unless the script exits with expectedExitCode.
func (env *testEnv) runScript(name string, expectedExitCode int, variables ...string) commandOutput {
	env.t.Helper()
	path, err := filepath.Abs(filepath.Join(examplesDirectory, name))
	fixture.RequireNoError(env.t, err)

	command := exec.CommandContext(env.t.Context(), "sh", "-e", path)
	command.Dir = env.workspace.Dir
	command.Env = slices.Concat(env.workspace.Env, []string{
		"PATH=" + env.newBinDirectory() + ":" + os.Getenv("PATH"), "TF_CLI_ARGS_apply=-auto-approve -no-color",
		"TF_CLI_ARGS_plan=-no-color", "TF_CLI_ARGS_test=-no-color",
	}, variables)
	output, _ := command.CombinedOutput()
	if exitCode := command.ProcessState.ExitCode(); exitCode != expectedExitCode {
		env.t.Fatalf("%s exited with code %d, expected %d:\n%s", name, exitCode, expectedExitCode, output)
	}
	return env.newOutput(string(output))
}

// newBinDirectory returns a directory that contains a symlink named terraform to the CLI under test.
func (env *testEnv) newBinDirectory() string {
	bin := env.t.TempDir()
	fixture.RequireNoError(env.t, os.Symlink(mirror.CLI.Path, filepath.Join(bin, "terraform")))
	return bin
}

// newUninitializedExample returns a testEnv on the same instance, with example in a new directory where init has not
// run.
func (env *testEnv) newUninitializedExample(example string) *testEnv {
	env.t.Helper()
	return env.withDirectory(env.t.TempDir()).copyExample(example)
}

// withDirectory returns a testEnv on the same instance whose root module is in directory.
func (env *testEnv) withDirectory(directory string) *testEnv {
	module := *env.workspace
	module.Dir, module.Env = directory, slices.Clone(module.Env)
	return &testEnv{Instance: env.Instance, t: env.t, workspace: &module}
}

// seedAdoptionRules adds 40 unmanaged rules on 12 endpoints, with three distinct sets of limits.
func (env *testEnv) seedAdoptionRules() {
	for i, limits := range []limitSet{
		{"all": 100, "role:itil": 500, "user:svc_monitoring": 900, "user:svc_reporting": 50},
		{"all": 10, "role:import_admin": 200, "role:itil": 20, "user:svc_cmdb_sync": 700},
		{"all": 1000, "user:svc_monitoring": 5000},
	} {
		for table := range 4 {
			env.addLimits(fmt.Sprintf("u_group%d_%d", i, table), limits)
		}
	}
	fixture.AssertEqual(env.t, "unmanaged rules", len(env.ListRows(rulesTable, row{"sys_created_by": "admin"})), 40)
}

func (env *testEnv) assertThreePoliciesAdopted(output commandOutput) {
	env.t.Helper()
	output.assertContains("3 imported, 0 added, 0 changed, 0 destroyed")
	env.mustReadFile("policies.tf").
		assertContains("svc_cmdb_sync = 700", "import_admin = 200", `"GET /now/v2/table/u_group2_3"`)
	env.assertEmptyPlan().assertNotContains("Warning")
}

func TestGuideAccess_DeniedTables_WarnsOnce(t *testing.T) {
	env := newTestEnv(t).copyExample("data-sources/servicenow_access")
	env.assertMaxRequests(
		30,
		"the check",
		func() { env.plan().assertContains("ready = true").assertNotContains("Warning") },
	)

	env.DenyAccess(simulator.UsersTable, simulator.RolesTable, simulator.GrantsTable)
	output := env.plan().assertContains("ready = false", "Warning: 3 of", "sys_user_has_role: read", "or the role itil")
	fixture.AssertEqual(t, "warnings", strings.Count(output.raw, "Warning:"), 1)

	env.setenv("SERVICENOW_PASSWORD=wrong")
	traffic := env.captureTraffic(func() { env.runExpectingError("plan").assertContains("401 Unauthorized") })
	fixture.AssertEqual(t, "failed logins", traffic.FailedLoginCount, 1)
}

func TestGuideAPITraffic_Plan_ListsBusiestCallers(t *testing.T) {
	env := newTestEnv(t).copyExample("data-sources/servicenow_api_traffic")
	env.SimulateRequests("svc_reporting", "problem", 300)
	env.plan().assertContains("300 by svc_reporting: now/table v2 GET").assertNotContains("Warning")
}

func TestGuideAdopt_SurveyModule_ImportsWithoutWrites(t *testing.T) {
	env := newTestEnv(t).newUninitializedExample("adopt")
	env.seedAdoptionRules()
	env.assertNoWrites(func() {
		env.assertThreePoliciesAdopted(env.copySubdirectory("adopt/survey").runScript("adopt/adopt.sh", 0))
	})
}

func TestGuideAdopt_BuiltInRuleOnEndpoint_IsPreserved(t *testing.T) {
	env := newTestEnv(t).newUninitializedExample("adopt")
	env.AddRule(row{"type": "User", "user": env.userID("itil")})
	env.AddRule(row{"type": "User", "user": env.userID("itil"), "api_resource": "GET /sn_shipped/v1/service_01/{id}"})
	env.assertNoWrites(func() {
		env.copySubdirectory("adopt/survey").
			runScript("adopt/adopt.sh", 0).
			assertContains("2 imported, 0 added, 0 changed")
	})
}

func TestGuideAdopt_SimilarEndpoints_GetUniqueLabels(t *testing.T) {
	env := newTestEnv(t).newUninitializedExample("adopt")
	env.AddRule(row{"api_resource": "GET /x_acme/open-orders", "requests": "1"})
	env.AddRule(row{"api_resource": "GET /x_acme/open/orders", "requests": "2"})
	env.assertNoWrites(func() {
		env.copySubdirectory("adopt/survey").
			runScript("adopt/adopt.sh", 0).
			assertContains("2 imported, 0 added, 0 changed")
	})
}

// copySubdirectory copies example into a subdirectory with the same base name.
func (env *testEnv) copySubdirectory(example string) *testEnv {
	env.t.Helper()
	source := os.DirFS(filepath.Join(examplesDirectory, example))
	fixture.RequireNoError(env.t, os.CopyFS(filepath.Join(env.workspace.Dir, filepath.Base(example)), source))
	return env
}

func (env *testEnv) mustReadFile(name string) commandOutput {
	env.t.Helper()
	content, err := env.workspace.ReadFile(name)
	fixture.RequireNoError(env.t, err)
	return env.newOutput(content)
}

// seedTeamRules adds unmanaged rules on four endpoints, no two of which have the same limits.
func (env *testEnv) seedTeamRules() {
	env.addLimits("incident", limitSet{"all": 100, "role:itil": 500, "user:svc_monitoring": 900})
	env.addLimits("problem", limitSet{"all": 100, "role:itil": 500, "user:svc_monitoring": 300})
	env.addLimits("change_request", limitSet{"all": 100, "role:itil": 500})
	env.addLimits("cmdb_ci", limitSet{"all": 50, "user:svc_cmdb_sync": 700, "user:svc_monitoring": 200})
}

func TestGuideAdopt_ByTeam_ImportsDifferencesAsOverrides(t *testing.T) {
	env := newTestEnv(t).newUninitializedExample("adopt/by-team")
	env.seedTeamRules()
	env.assertNoWrites(func() {
		env.runScript("adopt/by-team/import.sh", 0).assertContains("2 imported, 0 added, 0 changed, 0 destroyed")
	})
	env.mustReadFile("policies.tf").assertContains("overrides = [", "svc_monitoring = 900", "svc_monitoring = 300")
	env.assertEmptyPlan().assertNotContains("Warning")
}

func TestGuideAdopt_ByIntegrationThenByTeam_ChangesNoLimit(t *testing.T) {
	env := newTestEnv(t).newUninitializedExample("adopt/by-integration")
	env.seedTeamRules()
	env.runScript("adopt/by-integration/import.sh", 0).assertContains("2 imported, 0 added, 2 changed, 0 destroyed")
	fixture.AssertEqual(t, "marked rules", env.countMarkedRules(), 4)
	env.assertNoWrites(func() { env.copyExample("adopt/by-team").runScript("adopt/by-team/import.sh", 0) })
	env.mustReadFile("policies.tf").assertNotContains("svc_", "overrides = [")
	env.assertLimits(incidentEndpoint, "all=100 role:itil=500 user:svc_monitoring=900")
	env.assertEmptyPlan().assertNotContains("Warning")
}

func TestGuideAdopt_Query_ImportsWithoutWrites(t *testing.T) {
	skipUnlessSupported(t, "terraform query", toolchain.AllFeaturesVersion)
	env := newTestEnv(t).newUninitializedExample("adopt").copyExample("list-resources/servicenow_rate_limit_policy")
	env.seedAdoptionRules()
	env.assertNoWrites(func() { env.assertThreePoliciesAdopted(env.runScript("adopt/query.sh", 0)) })
}

// newHistoryExample copies the history guide's two modules, and returns their parent directory and the policies module.
func (env *testEnv) newHistoryExample() (root, policies *testEnv) {
	root = env.newUninitializedExample("history").copySubdirectory("history/traffic")
	policies = root.withDirectory(filepath.Join(root.workspace.Dir, "policies")).copyExample("history/policies")
	policies.linkInitializedProvider()
	return root, policies
}

func TestGuideFirstLimit_SevenDaysOfHistory_PassesGate(t *testing.T) {
	baseEnv, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	root, env := baseEnv.newHistoryExample()
	root.runScript("history/record.sh", 0)
	env.copyExample("first-limit").writeFile("callers.tf", "")
	env.apply().assertNotContains("Warning")

	env.SimulateRequests("svc_reporting", "problem", 300)
	recordDays := func(days int) {
		for range days {
			clock.Advance(day)
			env.SimulateRequests("itil", "problem", 40)
			root.runScript("history/record.sh", 0)
		}
	}
	recordDays(3)
	env.copyExample("first-limit").
		plan().
		assertContains("svc_reporting on "+problemEndpoint+": 450", "itil on "+problemEndpoint+": 60")
	env.copyExample("first-limit/limited").runExpectingError("plan").assertContains("insufficient evidence")

	recordDays(4)
	limitedConfig, err := env.workspace.ReadFile("main.tf")
	fixture.RequireNoError(t, err)
	env.writeConfig(strings.Replace(limitedConfig, "svc_reporting = 450", "", 1))
	env.runExpectingError("plan").assertContains("svc_reporting " + problemEndpoint + " 300")
	env.writeConfig(limitedConfig).apply().assertContains("(7 days) observed").assertNotContains("weekly job")
	env.assertLimits(problemEndpoint, "all=100 user:svc_reporting=450")
	env.assertLimits("GET /now/v2/table/cmdb_ci", "all=2147483647")

	root.workspace.Dir = filepath.Join(root.workspace.Dir, "traffic")
	root.runExpectingError("plan", "-destroy").assertContains("prevent_destroy")
}
