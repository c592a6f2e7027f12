package e2e

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

func TestPolicyResource_ImportWithGeneratedConfig_KeepsEveryActiveRule(t *testing.T) {
	env := newTestEnv(t)
	for _, table := range []string{"incident", "problem"} {
		env.AddRule(row{"table": table})
		env.AddRule(row{"table": table, "type": "Role", "role": env.roleID("itil"), "requests": "0"})
	}
	env.AddRule(row{"type": "User", "user": env.userID("abel.tuter")})
	env.AddRule(row{"name": "inactive rule", "type": "User", "user": env.userID("admin"), "active": "false"})
	env.writeConfig(policyImportBlock("p", " get /api/now/v2/table/incident", problemEndpoint, "")).
		plan("-generate-config-out=generated.tf").
		assertContains(`"inactive rule"`, `problem = "inactive"`, "deletes 1 inactive rule", "unmanaged_users")
	generated, err := env.workspace.ReadFile("generated.tf")
	fixture.RequireNoError(t, err)
	env.newOutput(generated).
		assertContains("all_users = 100", "itil = 0", `"abel.tuter" = 100`).
		assertNotContains("admin")
	fixture.AssertEqual(t, "writes", len(filterRuleWrites(env.captureTraffic(func() { env.apply() }))), 1)
	env.assertLimits(incidentEndpoint, "all=100 role:itil=0 user:abel.tuter=100")
	env.assertLimits(problemEndpoint, "all=100 role:itil=0")
	env.assertEmptyPlan()

	env.writeFile("generated.tf", "")
	env.writeConfig(policyBlock("q"), policyImportBlock("q", "incident")).
		runExpectingError("plan").
		assertContains(`"incident" is not an endpoint`)
}

func TestPolicyResource_ImportByIdentity_HasNoChange(t *testing.T) {
	skipUnlessSupported(t, "resource identity", "1.12.0")
	env := newTestEnv(t)
	env.AddRule(row{})
	env.writeConfig(policyBlock("p", "all_users = 100"),
		fmt.Sprintf("import {\n to = %s\n identity = { %s }\n}", policyAddress, endpointsArg(incidentEndpoint))).
		apply().
		assertContains("1 imported, 0 added, 0 changed")
}

func TestPolicyList_Query_GroupsEndpointsIntoPolicies(t *testing.T) {
	skipUnlessSupported(t, "terraform query", toolchain.AllFeaturesVersion)
	env := newTestEnv(t)
	for table, limit := range map[string]string{"incident": "100", "problem": "100", "cmdb_ci": "200"} {
		env.AddRule(row{"table": table, "requests": limit})
	}
	env.AddRule(
		row{"name": "inactive rule", "table": "cmdb_ci", "type": "User", "user": env.userID("itil"), "active": "false"},
	)
	env.writeFile(
		"all.tfquery.hcl",
		"list \"servicenow_rate_limit_policy\" \"all\" {\n provider = servicenow\n config {\n "+
			"scope = \"global\"\n }\n}",
	)

	env.mustRun("query", "-generate-config-out=generated.tf").
		assertContains(incidentEndpoint+" and 1 more", `"inactive rule"`).
		assertNotContains("sn_shipped")
	env.apply().assertContains("2 imported, 0 added, 1 changed")
	fixture.AssertEqual(t, "rules", len(env.ListRows(rulesTable, nil)), simulator.BuiltInRuleCount+3)
	env.assertEmptyPlan()
}
