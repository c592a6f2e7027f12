package e2e

import (
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const documentedLimits = "all_users = 1000\nroles = { itil = 2000 }\nusers = { svc_monitoring = 5000 }"

func TestPolicyResource_Lifecycle_WritesEveryRuleOnItsEndpoints(t *testing.T) {
	env := newTestEnv(t)
	const orders = "POST /x_acme/v1/orders"
	env.writeConfig(policyBlock("p", endpointsArg(incidentEndpoint, orders), documentedLimits)).apply()
	env.assertLimits(incidentEndpoint, "all=1000 role:itil=2000 user:svc_monitoring=5000")
	env.assertLimits(orders, "all=1000 role:itil=2000 user:svc_monitoring=5000")
	fixture.AssertEqual(t, "rules with the catalogue's title", len(env.ListRows(rulesTable, row{"api": "Orders"})), 3)
	env.assertMaxRequests(1, "an unchanged plan", func() { env.assertEmptyPlan().assertNotContains("Warning") })

	env.writeConfig(
		policyBlock(
			"p",
			endpointsArg(incidentEndpoint, problemEndpoint),
			"all_users = 1000",
			"users = { svc_monitoring = 6000, admin = null }",
		),
	)
	writes := filterRuleWrites(
		env.captureTraffic(func() { env.apply().assertContains("0 added, 1 changed, 0 destroyed") }),
	)
	fixture.AssertEqual(t, "writes", len(writes), 1+1+2+3)
	env.assertLimits(incidentEndpoint, "all=1000 user:svc_monitoring=6000")
	env.assertLimits(problemEndpoint, "all=1000 user:svc_monitoring=6000")
	env.assertLimits(orders, "")

	env.mustRun("destroy", "-auto-approve")
	fixture.AssertEqual(t, "remaining rules", len(env.ListRows(rulesTable, nil)), simulator.BuiltInRuleCount)
}

func TestPolicyResource_RespelledKeyWithUnknownLimit_PlansAreConsistent(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", documentedLimits)).apply()
	respelled := []string{endpointsArg("get /api/now/v2/table/incident"), "roles = { ITIL = 2000 }",
		"users = { SVC_monitoring = 5000 }"}
	env.writeConfig(policyBlock("p", append(respelled, "all_users = 2000")...)).
		plan().assertContains("all_users = 1000 -> 2000", "ITIL", "SVC_").assertNotContains("/api/now")

	// Terraform's second plan finds no limit to change, and must agree with the first on the spellings.
	env.writeConfig(`resource "terraform_data" "computed" { input = 1000 }`,
		policyBlock("p", append(respelled, "all_users = terraform_data.computed.output")...))
	env.assertNoWrites(func() { env.apply() })
	env.assertEmptyPlan()
}

func TestPolicyResource_Drift_IsListedAndReverted(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), documentedLimits)).apply()
	env.UpdateRow(rulesTable, env.findRuleID(row{"type": "All"}), row{"active": "false"})
	env.UpdateRow(rulesTable, env.findRuleID(row{"type": "Role"}), row{"requests": "7"})
	env.AddRule(row{"name": "second rule", "type": "User", "user": env.userID("svc_monitoring"), "requests": "5"})
	env.AddRule(
		row{"name": "override", "type": "User", "user": env.userID("itil"), "sys_updated_on": "2030-01-01 08:00:00"},
	)
	env.DeleteRow(
		rulesTable,
		env.ListRows(rulesTable, row{"rest_api_resource": problemEndpoint, "type": "Role"})[0].ID(),
	)

	env.runExpectingError("plan", "-refresh-only", "-detailed-exitcode").assertNotContains("Error")
	env.plan("-out=plan").
		assertContains(`"inactive"`, `"altered"`, `"duplicate"`, `"extra"`, `"missing"`).
		assertContains(`"override"`, `updated_by = "admin"`)
	env.mustRun("show", "-json", "plan").
		assertContains(`"name":"override","problem":"extra","requests_per_hour":100`, `"drift":[]`)
	env.mustRun("apply", "plan")
	env.assertLimits(incidentEndpoint, "all=1000 role:itil=2000 user:svc_monitoring=5000")
	env.assertLimits(problemEndpoint, "all=1000 role:itil=2000 user:svc_monitoring=5000")
	env.assertEmptyPlan()
}

func TestPolicyResource_StateFromAnotherHost_FailsWithoutRequest(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 5")).apply()
	env.plan("-destroy", "-out=plan")
	env.setenv("SERVICENOW_INSTANCE_URL=" + strings.Replace(env.URL, "127.0.0.1", "localhost", 1))
	env.assertMaxRequests(0, "the failed commands", func() {
		env.runExpectingError("plan").assertContains("recorded for 127.0.0.1")
		env.runExpectingError("plan", "-refresh=false").assertContains("recorded for 127.0.0.1")
		env.runExpectingError("apply", "plan").assertContains("recorded for 127.0.0.1")
	})
}

func TestPolicyResource_RuleEditedAfterRefresh_SavedPlansWriteNothing(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 100")).apply()
	env.writeConfig(policyBlock("p", "all_users = 1000 * 1.1", "users = { admin = 300 }")).plan("-out=update")
	env.plan("-destroy", "-out=destroy")
	env.UpdateRow(rulesTable, env.findRuleID(row{"type": "All"}), row{"requests": "7"})

	state, err := env.workspace.ReadFile("terraform.tfstate")
	fixture.RequireNoError(t, err)
	for _, argument := range []string{"update", "-refresh=false"} {
		env.writeFile("terraform.tfstate", state)
		env.assertNoWrites(func() {
			env.applyExpectingError(argument).assertContains("has changed since the plan", "Plan again")
		})
	}
	env.writeFile("terraform.tfstate", state)
	env.assertNoWrites(func() { env.apply("destroy").assertContains("leaves 1 rule that it did not apply") })

	env.writeFile("terraform.tfstate", state)
	env.apply()
	env.assertLimits(incidentEndpoint, "all=1100 user:admin=300")
	env.assertEmptyPlan()
}
