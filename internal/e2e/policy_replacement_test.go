package e2e

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const createBeforeDestroy = "lifecycle { create_before_destroy = true }"

func TestPolicyResource_TaintedWithUnknownUserOrDeniedCatalogue_KeepsRules(t *testing.T) {
	env := newTestEnv(t)
	const orders = "POST /x_acme/v1/orders"
	env.writeConfig(policyBlock("p", endpointsArg(orders), "all_users = 100")).apply()
	env.mustRun("taint", policyAddress)
	env.assertNoWrites(func() {
		env.writeConfig(policyBlock("p", endpointsArg(orders), "all_users = 100", "users = { itli = 500 }")).
			applyExpectingError().assertContains(`"itli"`, "already exist")
	})

	env.DenyAccess(simulator.CatalogueAPI)
	env.writeConfig(policyBlock("p", endpointsArg(orders), "all_users = 100")).
		apply().
		assertContains("terraform untaint")
	env.writeConfig(policyBlock("p", endpointsArg(orders), "all_users = 100", "users = { itil = 500 }")).apply()
	env.assertLimits(orders, "all=100 user:itil=500")
	fixture.AssertEqual(t, "rules with the catalogue's title", len(env.ListRows(rulesTable, row{"api": "Orders"})), 2)

	env.AddRule(row{"api": "Wrong", "api_resource": orders, "type": "Role", "role": env.roleID("itil")})
	env.writeConfig(policyBlock("p", endpointsArg(orders), "all_users = 100", "users = { itil = 500, admin = 500 }"))
	env.assertNoWrites(func() { env.applyExpectingError().assertContains("API catalogue") })
}

func TestPolicyResource_Replace_FailsWithoutWrites(t *testing.T) {
	env := newTestEnv(t)
	const trigger = `resource "terraform_data" "trigger" { input = %d }`
	env.writeConfig(fmt.Sprintf(trigger, 1), policyBlock("p", "all_users = 100")).apply()

	const summary = "Unable to replace rate limit policy"
	env.assertNoWrites(func() {
		env.applyExpectingError("-replace="+policyAddress).assertContains(summary, "apply without -replace")
		env.writeConfig(policyBlock("p", "all_users = 200", createBeforeDestroy)).
			applyExpectingError("-replace=" + policyAddress).assertContains(summary)
		const lifecycle = "lifecycle { replace_triggered_by = [terraform_data.trigger] }"
		env.writeConfig(fmt.Sprintf(trigger, 2), policyBlock("p", "all_users = 100", lifecycle)).
			applyExpectingError().assertContains(summary)
	})
}

func TestPolicyResource_TaintedWithCreateBeforeDestroy_DeletesOnlyReleasedEndpoint(t *testing.T) {
	env := newTestEnv(t)
	endpoints := endpointsArg(incidentEndpoint, problemEndpoint)
	env.writeConfig(policyBlock("p", endpoints, documentedLimits, createBeforeDestroy)).apply()
	env.mustRun("taint", policyAddress)
	env.assertNoWrites(func() { env.apply().assertContains("1 added, 0 changed, 1 destroyed") })

	env.mustRun("taint", policyAddress)
	env.writeConfig(policyBlock("p", documentedLimits, createBeforeDestroy)).apply()
	env.assertLimits(incidentEndpoint, "all=1000 role:itil=2000 user:svc_monitoring=5000")
	env.assertLimits(problemEndpoint, "")
	env.assertEmptyPlan()
}

func TestPolicyResource_TaintedWithRuleAddedOutside_KeepsThatRule(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), "all_users = 100")).apply()
	env.mustRun("taint", policyAddress)
	incidentRuleID := env.AddRule(row{"type": "User", "user": env.userID("itil"), "requests": "1"})
	env.AddRule(row{"table": "problem", "type": "User", "user": env.userID("admin"), "requests": "2"})
	env.assertNoWrites(func() { env.applyExpectingError().assertContains("adopts only rules that match") })

	env.writeConfig(policyBlock("p", "all_users = 100", "users = { itil = 1 }")).
		apply().assertContains("leaves 2 rules that it did not apply")
	env.assertLimits(incidentEndpoint, "all=100 user:itil=1")
	env.assertLimits(problemEndpoint, "user:admin=2")
	fixture.AssertEqual(t, "sys_id of itil's rule", env.findRuleID(row{"type": "User"}), incidentRuleID)
	env.assertEmptyPlan()
}

func TestPolicyResource_TaintedWithUnknownUsers_FailsWithoutWrites(t *testing.T) {
	env := newTestEnv(t)
	const unmanaged = `unmanaged_users = ["svc_*"]`
	env.writeConfig(policyBlock("p", "users = { svc_reporting = 5000 }", unmanaged)).apply()
	env.mustRun("taint", policyAddress)
	env.writeConfig(`resource "terraform_data" "computed" { input = { svc_reporting = 10 } }`,
		policyBlock("p", "users = terraform_data.computed.output", unmanaged))
	env.assertNoWrites(func() { env.applyExpectingError().assertContains("terraform untaint") })
}
