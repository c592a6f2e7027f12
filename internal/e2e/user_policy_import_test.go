package e2e

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

// seedUserRules adds two active rules and an inactive one for abel.tuter, one for admin, and one for all users.
func (env *testEnv) seedUserRules() {
	env.addLimits("incident", limitSet{"all": 100, "user:abel.tuter": 500, "user:admin": 7})
	env.addLimits("problem", limitSet{"user:abel.tuter": 50})
	env.AddRule(row{"table": "cmdb_ci", "type": "User", "user": env.userID("abel.tuter"), "active": "false"})
}

// assertUserRulesUnchanged checks that the rules from seedUserRules have their original limits.
func (env *testEnv) assertUserRulesUnchanged() {
	env.t.Helper()
	env.assertLimits(incidentEndpoint, "all=100 user:abel.tuter=500 user:admin=7")
	env.assertLimits(problemEndpoint, "user:abel.tuter=50")
	env.assertLimits("GET /now/v2/table/cmdb_ci", "user:abel.tuter=100(inactive)")
}

func TestUserPolicyResource_ImportWithGeneratedConfig_MarksActiveRules(t *testing.T) {
	env := newTestEnv(t)
	env.seedUserRules()
	const importBlock = "import {\n  to = " + userPolicyAddress + "\n  id = %q\n}\n"
	env.writeConfig(fmt.Sprintf(importBlock, "abel.tuter")).plan("-generate-config-out=generated.tf")
	generated, err := env.workspace.ReadFile("generated.tf")
	fixture.RequireNoError(t, err)
	env.newOutput(generated).
		assertContains(`user = "abel.tuter"`, `"`+incidentEndpoint+`" = 500`, `"`+problemEndpoint+`" = 50`).
		assertNotContains("cmdb_ci")

	env.apply().assertContains("1 imported, 0 added")
	env.assertUserRulesUnchanged()
	fixture.AssertEqual(t, "marked rules", env.countMarkedRules(), 2)
	env.assertEmptyPlan().assertNotContains("Warning")

	env.newSiblingModule().writeConfig(fmt.Sprintf(importBlock, "itli"), userPolicyBlock("u", "itli", nil)).
		runExpectingError("plan").assertContains("Unable to import", `has no user "itli"`)
}

func TestUserPolicyResource_ImportCommandBySysID_NextApplyMarksRules(t *testing.T) {
	env := newTestEnv(t)
	env.seedUserRules()
	env.writeConfig(userPolicyBlock("u", "abel.tuter", map[string]int{incidentEndpoint: 500, problemEndpoint: 50}))
	env.assertNoWrites(func() { env.mustRun("import", userPolicyAddress, env.userID("abel.tuter")) })
	env.apply()
	env.assertUserRulesUnchanged()
	fixture.AssertEqual(t, "marked rules", env.countMarkedRules(), 2)
	env.assertEmptyPlan().assertNotContains("Warning")
}

func TestUserPolicyResource_ImportByIdentity_HasNoChangeIfRulesAreMarked(t *testing.T) {
	skipUnlessSupported(t, "resource identity", "1.12.0")
	env := newTestEnv(t)
	block := userPolicyBlock("u", "itil", map[string]int{incidentEndpoint: 500})
	env.newSiblingModule().writeConfig(block).apply()
	env.writeConfig(block, "import {\n  to = "+userPolicyAddress+"\n  identity = { user = \"itil\" }\n}")
	env.assertNoWrites(func() { env.apply().assertContains("1 imported, 0 added, 0 changed") })
}

func TestUserPolicyList_Query_GeneratesOnePolicyPerUser(t *testing.T) {
	skipUnlessSupported(t, "terraform query", toolchain.AllFeaturesVersion)
	env := newTestEnv(t).copyExample("list-resources/servicenow_rate_limit_user_policy")
	env.seedUserRules()
	env.mustRun("query", "-generate-config-out=generated.tf").assertContains("abel.tuter", "admin")
	env.apply().assertContains("2 imported, 0 added")
	env.assertUserRulesUnchanged()
	fixture.AssertEqual(t, "marked rules", env.countMarkedRules(), 3)
	env.assertEmptyPlan()

	platform := env.newSiblingModule()
	platform.writeFile("all.tfquery.hcl", "list \"servicenow_rate_limit_policy\" \"all\" {\n provider = servicenow\n}")
	platform.mustRun("query", "-generate-config-out=generated.tf")
	generated, err := platform.workspace.ReadFile("generated.tf")
	fixture.RequireNoError(t, err)
	env.newOutput(generated).assertContains(incidentEndpoint).assertNotContains("abel.tuter", "admin", problemEndpoint)
}
