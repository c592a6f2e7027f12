package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestGuideEnvironments_ApplyScript_ScalesLimitsPerEnvironment(t *testing.T) {
	env := newTestEnv(t).newUninitializedExample("environments")
	for environment, expectedLimit := range map[string]string{"dev": "152", "test": "303", "production": "605"} {
		instance, err := simulator.Start(simulator.Options{})
		fixture.RequireNoError(t, err)
		t.Cleanup(instance.Close)
		env.runScript("environments/apply.sh", 0, "ENVIRONMENT="+environment, "SERVICENOW_INSTANCE_URL="+instance.URL)
		reporting := instance.ListRows(
			rulesTable,
			row{"user": instance.FindID(simulator.UsersTable, "svc_reporting"), "requests": expectedLimit},
		)
		fixture.AssertEqual(t, "svc_reporting's rules in "+environment, len(reporting), 2)
		fixture.AssertEqual(t, "rules in "+environment, len(instance.ListManagedRules()), 9)
	}
	wrongHost := "SERVICENOW_INSTANCE_URL=" + strings.Replace(env.URL, "127.0.0.1", "localhost", 1)
	env.runScript("environments/apply.sh", 1, "ENVIRONMENT=dev", wrongHost).assertContains("recorded for 127.0.0.1")
}

func TestGuideTesting_MockedAndSimulated_Pass(t *testing.T) {
	skipUnlessSupported(t, "mock_provider", "1.7.0")
	env := newTestEnv(t).newUninitializedExample("environments")
	env.assertMaxRequests(
		0,
		"the mocked test",
		func() {
			env.runScript("environments/test-mocked.sh", 0, "SERVICENOW_INSTANCE_URL=").assertContains("1 passed")
		},
	)
	traffic := env.captureTraffic(
		func() { env.runScript("environments/test-simulated.sh", 0).assertContains("2 passed") },
	)
	fixture.AssertEqual(t, "creates", len(traffic.Filter(http.MethodPost, rulesTable)), 9)
	fixture.AssertEqual(t, "remaining rules", len(env.ListManagedRules()), 0)
}

func TestGuideTesting_RemoteStateHistory_RequiresOverrideData(t *testing.T) {
	skipUnlessSupported(t, "mock_provider", "1.7.0")
	env := newTestEnv(t).newUninitializedExample("environments").copyExample("history/policies")
	env.runScript("environments/test-mocked.sh", 1).assertContains("remote state")
	env.copyExample("environments/with-history").runScript("environments/test-mocked.sh", 0).assertContains("1 passed")
}

func TestGuideEnvironments_AllPolicyArguments_ArePassedThrough(t *testing.T) {
	env := newTestEnv(t).copyExample("environments")
	env.writeFile("budgets.yaml", `
reads:
  endpoints: [GET /now/v2/table/incident, GET /now/v2/table/problem]
  all_users:
  roles: { itil: 200 }
  users: { admin: }
  overrides:
    - { endpoints: [GET /now/v2/table/problem], all_users: 100, roles: }
    - { endpoints: [GET /now/v2/table/incident], users: { itil: 30 } }
  unmanaged_users: [svc_*]
  accept_throttling: { "*": 1 }
  min_evidence_days: 7
  on_throttle: warn
  api: Orders
free:
  endpoints: [GET /now/v2/table/cmdb_ci]
  overrides:
`)
	env.apply("-var=environment=test")
	env.assertLimits(incidentEndpoint, "role:itil=100 user:itil=15")
	env.assertLimits(problemEndpoint, "all=50 role:itil=100")
	env.apply("-var=environment=production")
	for name, value := range env.readState().Resources[0].Instances[1].Attributes {
		fixture.AssertEqual(t, name+" is set", value != nil, name != "all_users" && name != "adopted_rules")
	}
}

func TestGuideEnvironments_InvalidYAML_ErrorNamesEntryAndKey(t *testing.T) {
	env := newTestEnv(t).copyExample("environments")
	env.writeFile("budgets.yaml", `
a: { endpoints: [GET /now/table/incident], role: { itil: 200 }, all_users: "1,000" }
b: { endpoints: GET /now/table/problem, users: { itil: many }, roles: [itil] }
c:
d: { endpoints: [GET /now/table/cmdb_ci], overrides: [{ api: x }] }
e: { endpoints: [GET /now/table/sc_request], overrides: { all_users: 5 } }
f: { endpoints: [GET /now/table/u_f], all_users: 0.2 }
g: { endpoints: [GET /now/table/u_g] }
g: { endpoints: [GET /now/table/u_h] }
`)
	env.runExpectingError("plan", "-var=environment=test").assertContains(
		"a.role is not a valid key", "a.all_users must be an integer", "b.endpoints must be a list",
		"b.users.itil must be an integer",
		"b.roles must be a map", "c.endpoints is missing", "d.overrides[0].api is not a valid key",
		"d.overrides[0].endpoints is missing", "e.overrides must be a list", "f.all_users must be an integer",
		"two entries are named g")
}
