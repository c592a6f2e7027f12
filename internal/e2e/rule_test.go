package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestRuleResource_Create_WritesColumnsForEachAPIKind(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(
		ruleBlock("table", `endpoint = "PATCH /now/table/incident/{sys_id}"`, `role = "itil"`),
		ruleBlock("stats", `endpoint = "GET /now/v1/stats/problem"`, `user = "abel.tuter"`, "active = false"),
		ruleBlock(
			"staging",
			`endpoint = "POST /now/v1/import/imp_user/insertMultiple"`,
			"requests_per_hour = 2147483647",
		),
		ruleBlock("scripted", `endpoint = "POST /x_acme/v1/orders"`),
		ruleBlock("attachments", `endpoint = "GET /now/attachment/{sys_id}/file"`),
	).apply()

	env.assertColumns("table", row{
		"api":               "Table API",
		"version":           "latest",
		"api_resource":      "PATCH /now/table/{tableName}/{sys_id}",
		"table":             "incident",
		"import_set_table":  "",
		"rest_api_resource": "PATCH /now/table/incident/{sys_id}",
		"requests":          "100",
		"type":              "Role",
		"role":              env.roleID("itil"),
		"user":              "",
		"active":            "true",
	})
	env.assertColumns(
		"stats",
		row{
			"api":     "Aggregate API",
			"version": "v1",
			"table":   "problem",
			"type":    "User",
			"user":    env.userID("abel.tuter"),
			"active":  "false",
		},
	)
	env.assertColumns("staging", row{
		"api":              "Import Set API",
		"api_resource":     "POST /now/v1/import/{stagingTableName}/insertMultiple",
		"table":            "",
		"import_set_table": "imp_user",
		"type":             "All",
		"requests":         "2147483647",
	})
	env.assertColumns(
		"scripted",
		row{"api": "Orders", "version": "v1", "api_resource": "POST /x_acme/v1/orders", "table": ""},
	)
	env.assertColumns("attachments", row{"api": "Attachment API", "version": "latest"})
	fixture.AssertEqual(t, "role_id", env.readStateRules()["table"].getAttribute("role_id"), env.roleID("itil"))
	env.assertStateMatchesServer(5)
	env.assertEmptyPlan()

	env.mustRun("destroy", "-auto-approve")
	fixture.AssertEqual(t, "remaining rules", len(env.ListRows(rulesTable, nil)), simulator.BuiltInRuleCount)
}

func TestRuleResource_Drift_IsPlannedAndReverted(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("edited", `user = "itil"`), ruleBlock("deleted"), ruleBlock("corrupt", `role = "itil"`)).
		apply()
	env.UpdateRow(
		rulesTable,
		env.getServerRule("edited").ID(),
		row{"requests": "7", "active": "false", "user": env.userID("admin"), "name": "renamed"},
	)
	env.UpdateRow(
		rulesTable,
		env.getServerRule("corrupt").ID(),
		row{"requests": "", "type": "Group", "api_resource": "invalid", "rest_api_resource": "invalid"},
	)
	env.DeleteRow(rulesTable, env.getServerRule("deleted").ID())

	env.apply().assertContains("requests_per_hour = 7 -> 100", `"admin" -> "itil"`, "1 added, 2 changed")
	env.assertColumns("edited", row{"requests": "100", "active": "true", "user": env.userID("itil")})
	env.assertColumns("corrupt", row{"requests": "100", "type": "Role", "rest_api_resource": incidentEndpoint})
	env.assertStateMatchesServer(3)
}

func TestRuleResource_EditAfterSavedPlan_AppliesPlannedValues(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply()
	env.writeConfig(ruleBlock("a", `user = "itil"`, "requests_per_hour = 5")).plan("-out=plan")
	env.UpdateRow(rulesTable, env.getServerRule("a").ID(), row{"active": "false"})
	env.UpdateRow(simulator.UsersTable, env.userID("itil"), row{"user_name": "renamed"})

	env.mustRun("apply", "plan")
	env.assertColumns("a", row{"requests": "5", "active": "true"})
}

func TestRuleResource_EquivalentValues_IsNoDiff(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{CaseSensitive: true})
	env.writeConfig(
		ruleBlock(
			"a",
			`endpoint = " get  https://acme.service-now.com/api/now/v2/table/Incident/ "`,
			`user = " Abel.Tuter"`,
			`name = " a "`,
		),
		ruleBlock("b", fmt.Sprintf("role = %q", env.roleID("itil")), `api = "table api"`),
	).apply()
	env.assertColumns("a", row{"rest_api_resource": incidentEndpoint, "user": env.userID("abel.tuter")})
	env.assertColumns("b", row{"api": "Table API"})
	env.assertEmptyPlan()

	env.writeConfig(
		ruleBlock("a", fmt.Sprintf("user = %q", strings.ToUpper(env.userID("abel.tuter")))),
		ruleBlock("b", `role = "ITIL"`, `endpoint = "GET /api/now/v2/table/incident"`),
	)
	fixture.AssertEqual(
		t,
		"requests",
		len(env.captureTraffic(func() { env.assertEmptyPlan().assertNotContains("Warning") }).Requests),
		1,
	)

	env.writeConfig(ruleBlock("a", `user = "abel.tuter"`, "requests_per_hour = 5"), ruleBlock("b", `role = "itil"`)).
		apply().
		assertContains("0 added, 1 changed")
}

func TestRuleResource_UserCreatedDuringApply_IsResolved(t *testing.T) {
	env := newTestEnv(t)
	env.InjectFault(http.MethodPost, rulesTable, 1, func(x *simulator.Exchange) {
		env.AddUser("newcomer")
		simulator.PassThrough(x)
	})
	env.writeConfig(
		ruleBlock("first"), ruleBlock("a", `user = "newcomer"`, "depends_on = [servicenow_rate_limit_rule.first]"),
	).
		apply()
	env.assertColumns("a", row{"user": env.userID("newcomer")})
}

func TestRuleResource_UnknownValues_AreResolvedAtApply(t *testing.T) {
	env := newTestEnv(t)
	unknownValueBlock := func(label, value string) string {
		return fmt.Sprintf("resource \"terraform_data\" %q {\n  input = %q\n}\n", label, value)
	}
	a := ruleBlock(
		"a",
		"endpoint = terraform_data.endpoint.output",
		"user = terraform_data.user.output",
		"name = terraform_data.name.output",
	)
	env.writeConfig(
		unknownValueBlock(
			"endpoint",
			incidentEndpoint,
		),
		unknownValueBlock("user", "itil"),
		unknownValueBlock("name", "a"),
		a,
	).
		apply().
		assertContains("skipped a rule with unknown values")
	env.writeConfig(
		unknownValueBlock(
			"endpoint",
			"get /api/now/v2/table/incident",
		),
		unknownValueBlock("user", "admin"),
		unknownValueBlock("name", "b"),
		a,
	).
		apply()
	env.assertColumns("b", row{"rest_api_resource": incidentEndpoint, "user": env.userID("admin")})
	env.assertEmptyPlan()
}

func TestIntegerArguments_Arithmetic_RejectsOnlyFractions(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(
		ruleBlock("a", "requests_per_hour = 810 * 0.25"), dataBlock("rate_limit_violations", "a", "limit = 1.5"),
	).runExpectingError("plan").
		assertContains("202.5 is not an integer; round it up with ceil", "1.5 is not an integer")

	env.writeConfig(ruleBlock("a", "requests_per_hour = 1000 * 1.1")).apply()
	env.assertColumns("a", row{"requests": "1100"})
	env.assertEmptyPlan()
}
