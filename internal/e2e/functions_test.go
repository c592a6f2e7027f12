package e2e

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

func newFunctionEnv(t *testing.T) *testEnv {
	t.Helper()
	skipUnlessSupported(t, "provider functions", toolchain.FunctionsVersion)
	return newTestEnv(t)
}

func formatEffectiveRuleCall(rules, user, roles string) string {
	return fmt.Sprintf(
		"provider::servicenow::effective_rule(%s, %q, %q, %s)",
		rules,
		"get /api/now/v2/table/incident",
		user,
		roles,
	)
}

func TestEffectiveRuleFunction_NewRules_IsKnownAtPlanTime(t *testing.T) {
	env := newFunctionEnv(t)
	const plannedRules = "[servicenow_rate_limit_rule.all, servicenow_rate_limit_rule.roles, " +
		"[servicenow_rate_limit_rule.own]]"
	env.writeConfig(
		ruleBlock("all", "requests_per_hour = 50"),
		ruleBlock("own", `user = "itil"`, "requests_per_hour = 200"),
		ruleBlock(
			"roles",
			"for_each = { itil = 100, import_admin = 500 }",
			"name = each.key",
			"role = each.key",
			"requests_per_hour = each.value",
		),
		outputBlock("own", formatEffectiveRuleCall(plannedRules, "ITIL", `["itil"]`)+".requests_per_hour"),
		outputBlock("both", formatEffectiveRuleCall(plannedRules, "abel.tuter", `["import_admin", "itil"]`)+".name"),
		outputBlock("plain", formatEffectiveRuleCall(plannedRules, "admin", "[]")+".requests_per_hour"),
		outputBlock("none", formatEffectiveRuleCall("[servicenow_rate_limit_rule.own]", "admin", "[]")+" == null"),
		outputBlock("by_id", formatEffectiveRuleCall(plannedRules, env.userID("itil"), "[]")+".name"),
	)
	env.apply().
		assertContains(
			"+ own = 200", `+ both = "itil"`, "+ plain = 50", "+ none = true", "+ by_id = (known after apply)",
		)
	env.assertOutputs("own", "200", "by_id", `"own"`)
}

func TestEffectiveRuleFunction_DataSourceAndLiterals_AreAccepted(t *testing.T) {
	env := newFunctionEnv(t)
	env.addDocumentedRules()
	env.AddRow(rulesTable, row{"name": "malformed", "rest_api_resource": incidentEndpoint, "active": "true"})
	env.AddRule(row{"name": "deleted user", "type": "User", "user": "0123456789abcdef0123456789abcdef"})
	const listedRules = "data.servicenow_rate_limit_rules.all.rules"
	literals := fmt.Sprintf(`[
  { endpoint = %q, requests_per_hour = 7, apply_to = "all_users", user = null },
  { endpoint = %[1]q, requests_per_hour = 1, apply_to = "single_user", user = "x", active = false },
]`, incidentEndpoint)
	env.writeConfig(
		dataBlock("rate_limit_rules", "all"),
		outputBlock("listed", formatEffectiveRuleCall(listedRules, "abel.tuter", `["itil"]`)+".id"),
		outputBlock("plain", formatEffectiveRuleCall(literals, "x", "[]")+".requests_per_hour"),
	).apply()
	env.assertOutputs("listed", `"role"`, "plain", "7")
}

func TestFunctions_NoInstanceURL_ReturnResults(t *testing.T) {
	env := newFunctionEnv(t)
	env.setenv("SERVICENOW_INSTANCE_URL=")
	env.writeConfig(
		outputBlock(
			"sizes",
			`[for access in ["read", "write", "all"] : `+
				`length(provider::servicenow::table_endpoints("incident", access))]`,
		),
		outputBlock(
			"limits",
			`[provider::servicenow::size_limit(1, "5s", 1000000, 5000, 0), provider::servicenow::size_limit(0, "1s", `+
				`100, 1, 0.1)]`,
		),
	).apply()
	env.assertOutputs("sizes", "[6, 12, 18]", "limits", "[921, 110]")
}

func TestEffectiveRuleFunction_MockProvider_ReturnsEffectiveRule(t *testing.T) {
	env := newFunctionEnv(t)
	allRules := "[servicenow_rate_limit_rule.all, servicenow_rate_limit_rule.own]"
	env.writeConfig(`variable "active" { default = { all = null, own = null } }`,
		ruleBlock("all", "active = var.active.all"), ruleBlock("own", `user = "itil"`, "active = var.active.own"),
		outputBlock("effective", formatEffectiveRuleCall(allRules, "itil", "[]")+".name"))
	formatRunBlock := func(name, command, expected string) string {
		const block = "run %q {\n command = %s\n assert {\n condition = output.effective == %q\n " +
			"error_message = \"unexpected effective rule\"\n }\n}\n"
		return fmt.Sprintf(block, name, command, expected)
	}
	env.writeFile(
		"plain.tftest.hcl",
		"mock_provider \"servicenow\" {}\n"+formatRunBlock(
			"planned",
			"plan",
			"own",
		)+formatRunBlock(
			"applied",
			"apply",
			"own",
		),
	)
	env.writeFile("inactive.tftest.hcl", `variables { active = { all = true, own = false } }
mock_provider "servicenow" {}
`+formatRunBlock("applied", "apply", "all"))
	env.assertMaxRequests(0, "a mocked test", func() { env.mustRun("test").assertContains("3 passed") })
}
