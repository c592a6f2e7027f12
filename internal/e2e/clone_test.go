package e2e

import (
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestRuleResource_Clone_UpdatesSysID(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a"), ruleBlock("b", `user = "itil"`)).apply()
	env.SimulateClone()
	fixture.AssertEqual(
		t,
		"requests",
		len(env.captureTraffic(func() { env.assertEmptyPlan().assertContains("Rule has a new sys_id") }).Requests),
		1,
	)

	env.writeConfig(ruleBlock("a", "requests_per_hour = 5"), ruleBlock("b", `user = "itil"`)).
		apply().
		assertContains("0 added, 1 changed")
	env.assertStateMatchesServer(2)
	env.assertEmptyPlan().assertNotContains("Warning")

	env.SimulateClone()
	env.mustRun("destroy", "-auto-approve")
	env.assertStateMatchesServer(0)
}

func TestRuleResource_CoexistingCopy_IsNotASuccessor(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply()
	copyID := env.AddRule(row{"name": "a", "type": "User", "user": env.userID("itil"), "requests": "7"})
	env.apply("-refresh-only")
	env.DeleteRow(rulesTable, env.readStateRules()["a"].getAttribute("id"))

	env.applyExpectingError().assertContains("The name is already used", copyID)
	env.assertColumns("a", row{"requests": "7"})
}

func TestRuleResource_SuccessorManagedByAnotherResource_Fails(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).apply()
	env.SimulateClone()
	env.writeConfig(ruleBlock("b", `name = "a"`), formatImportBlock("b", env.getServerRule("a").ID())).
		applyExpectingError().
		assertContains("Two resources resolve to rule", "terraform state rm")

	env.writeFile("terraform.tfstate", "")
	env.apply().assertContains("1 imported, 0 added, 0 changed, 0 destroyed")
	env.assertStateMatchesServer(1)
}

func TestRuleResource_HostMismatch_FailsUnlessFormerHost(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).apply()
	env.setenv("SERVICENOW_INSTANCE_URL=" + strings.Replace(env.URL, "127.0.0.1", "localhost", 1))

	traffic := env.captureTraffic(func() {
		env.runExpectingError("plan").
			assertContains("recorded for 127.0.0.1, but the provider is set to localhost", "former_hosts")
		env.runExpectingError("plan", "-refresh=false").assertContains("recorded for 127.0.0.1")
		env.runExpectingError("destroy", "-auto-approve", "-refresh=false").assertContains("recorded for 127.0.0.1")
	})
	fixture.AssertEqual(t, "requests", len(traffic.Requests), 0)

	env.writeConfig(`provider "servicenow" { former_hosts = ["https://127.0.0.1/"] }`, ruleBlock("a")).apply()
	fixture.AssertEqual(t, "instance", env.readStateRules()["a"].getAttribute("instance"), "localhost")
	env.writeConfig(ruleBlock("a")).assertEmptyPlan()
}

func TestRuleResource_FirstReleaseState_HasEmptyPlan(t *testing.T) {
	env := newTestEnv(t)
	user, role := env.loadStateFixture("v0.1.0.tfstate")
	env.AddRule(row{"sys_id": "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "name": "everyone"})
	env.AddRule(
		row{
			"sys_id": "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
			"name":   "user",
			"type":   "User",
			"user":   user,
			"active": "false",
		},
	)
	env.AddRule(row{
		"sys_id": "cccccccccccccccccccccccccccccccc", "name": "role", "type": "Role", "role": role,
		"api": "Orders", "version": "v1", "api_resource": "POST /x_acme/v1/orders",
	})
	env.writeConfig(
		ruleBlock("everyone", `endpoint = "get /api/now/v2/table/incident"`, `reset_trigger = "one"`),
		ruleBlock("user", `user = "svc_fixture"`, "active = false"),
		ruleBlock("role", `role = "fixture_role"`, `endpoint = "POST /x_acme/v1/orders"`),
	)
	env.assertEmptyPlan().assertNotContains("Warning")
	env.plan("-refresh-only", "-detailed-exitcode")
	env.plan("-refresh=false", "-detailed-exitcode")
}

func TestRuleResource_SavedPlanAfterClone_RequiresNewPlan(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("deleted"), ruleBlock("updated", `user = "itil"`)).apply()
	env.writeConfig(ruleBlock("updated", `user = "itil"`, "requests_per_hour = 5")).plan("-out=plan")
	env.SimulateClone()
	env.runExpectingError("apply", "plan").
		assertContains("Unable to delete", "has the same rule under sys_id", "Unable to update", "Plan again")
	fixture.AssertEqual(t, "rules in state", len(env.readStateRules()), 2)
	env.apply()
	env.assertStateMatchesServer(1)
}

func TestRuleResource_SavedPlanForAnotherHost_WritesNothing(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("old")).apply()
	env.writeConfig(ruleBlock("old", "requests_per_hour = 5"), ruleBlock("new", `user = "itil"`)).plan("-out=plan")
	env.setenv("SERVICENOW_INSTANCE_URL=" + strings.Replace(env.URL, "127.0.0.1", "localhost", 1))
	env.assertNoWrites(func() {
		// The provider does not see the saved plan of a create, so Terraform itself rejects the changed value.
		printed, _ := env.workspace.Run(t.Context(), "apply", "plan")
		commandOutput{
			t:          t,
			raw:        printed,
			normalized: collapseWhitespace(printed),
		}.assertContains(
			"recorded for 127.0.0.1",
			`.instance: was cty.StringVal("127.0.0.1")`,
		)
	})
}
