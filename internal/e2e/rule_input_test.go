package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const nfdName, nfcName = "Cafe\u0301", "Caf\u00e9"

func TestRuleName_NFD_IsRevertedAndImported(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 100")).apply()
	env.AddRule(row{"name": nfdName, "type": "User", "user": env.userID("itil")})
	id := env.AddRule(row{"name": nfdName + " too", "table": "problem"})
	env.writeConfig(
		policyBlock(
			"p",
			"all_users = 200",
		),
		ruleBlock("a", fmt.Sprintf("name = %q", nfcName+" too"), fmt.Sprintf("endpoint = %q", problemEndpoint)),
		fmt.Sprintf("import {\n to = servicenow_rate_limit_rule.a\n id = %q\n}", id),
	).apply().assertContains("1 imported, 0 added, 1 changed")
	env.assertLimits(incidentEndpoint, "all=200")
	env.assertEmptyPlan()
}

var specialCharacterNames = []string{
	nfdName, "bell\a", "new\nline", "padded ", "Twin", "twin", "svc", "svc", "", "*", "a^b", `q"${x}`, "for",
	strings.Repeat("a", 32),
}

func TestGate_SpecialCharacterUserNames_PrintsValidAcceptance(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 1000")).apply()
	for _, name := range specialCharacterNames {
		env.AddCount(env.findRuleID(row{}), env.AddUser(name), startTime, 800)
	}
	expectedSummary := fmt.Sprint("throttle ", len(specialCharacterNames), " users")
	output := env.writeConfig(policyBlock("p", "all_users = 100")).
		runExpectingError("plan").
		assertContains(expectedSummary).
		assertNotContains(`"*" =`)
	env.writeConfig(policyBlock("p", "all_users = 100", output.findAcceptance())).
		apply().
		assertContains(expectedSummary)
}

func TestPolicyImport_SpecialCharacterUserNames_GeneratesValidKeys(t *testing.T) {
	for _, isCaseSensitive := range []bool{false, true} {
		t.Run(fmt.Sprint("case-sensitive queries: ", isCaseSensitive), func(t *testing.T) {
			env := newTestEnvWithQuirks(t, simulator.Quirks{CaseSensitive: isCaseSensitive})
			for i, name := range specialCharacterNames {
				id := env.AddUser(name)
				if isDuplicateName := i > 0 && specialCharacterNames[i-1] == name; !isDuplicateName {
					env.AddRule(row{"type": "User", "user": id, "requests": strconv.Itoa(i + 1)})
				}
			}
			env.writeConfig(policyImportBlock("p", incidentEndpoint)).plan("-generate-config-out=generated.tf")
			generated, err := env.workspace.ReadFile("generated.tf")
			fixture.RequireNoError(t, err)
			env.assertNoWrites(func() {
				env.apply()
				env.assertMaxRequests(
					1,
					"an unchanged plan",
					func() { env.assertEmptyPlan().assertNotContains("Warning") },
				)
				env.newSiblingModule().
					writeConfig(generated).
					apply().
					assertContains(fmt.Sprint("adopts ", len(specialCharacterNames)-1))
			})
		})
	}
}

func TestIdentityWarnings_ManyUsers_AreAggregated(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(
		policyBlock(
			"p",
			env.manyUsersArg(40, 5),
		),
		env.manyRulesBlock(20, fmt.Sprintf("endpoint = %q", problemEndpoint)),
	).
		apply()
	env.UpdateRow(simulator.UsersTable, env.userID("svc_39"), row{"active": "false"})
	env.assertMaxRequests(1, "a plan", func() { env.assertEmptyPlan().assertContains(`The user "svc_39" is inactive`) })

	for i := range 30 {
		env.UpdateRow(simulator.UsersTable, env.userID(fmt.Sprint("svc_", i)), row{"user_name": fmt.Sprint("api_", i)})
	}
	output := env.assertEmptyPlan().
		assertContains("has 30 users or roles that were renamed", "and 25 more", "There are more users")
	fixture.AssertEqual(t, "warnings", strings.Count(output.raw, "Warning:"), 2+5+1)
}

func TestEndpoint_RouteWithTrailingSlash_IsDistinct(t *testing.T) {
	env := newTestEnv(t)
	const open, closed = "GET /x_acme/orders/open", "GET /x_acme/orders/closed"
	for _, path := range []string{"open", "open/", "closed/"} {
		env.AddRoute("Orders", "GET", "/x_acme/orders/"+path)
	}
	env.writeConfig(
		policyBlock("p", endpointsArg(open, closed+"/"), "all_users = 100"),
		ruleBlock("a", fmt.Sprintf("endpoint = %q", open+"/"), "requests_per_hour = 5"),
	).apply()
	env.assertLimits(open, "all=100")
	env.assertLimits(open+"/", "all=5")
	env.assertLimits(closed+"/", "all=100")
	env.assertMaxRequests(1, "an unchanged plan", func() { env.assertEmptyPlan() })

	argument := fmt.Sprintf("endpoint = %q", closed)
	output := env.newSiblingModule().writeConfig(
		ruleBlock("a", argument), dataBlock("rate_limit_rules", "a", argument),
		dataBlock("effective_rate_limit", "a", argument, `user = "itil"`),
	).runExpectingError("plan")
	message := fmt.Sprintf("the API catalogue lists %q but not %q", closed+"/", closed)
	fixture.AssertEqual(t, "errors that name the route", strings.Count(output.normalized, message), 3)
}

func TestPolicyResource_DriftForUserWithSameName_IsDeleted(t *testing.T) {
	env := newTestEnv(t)
	first, second := env.AddUser("svc"), env.AddUser("svc")
	env.writeConfig(policyBlock("p")).apply()
	env.AddRule(row{"type": "User", "user": first})
	env.writeConfig(policyBlock("p", fmt.Sprintf("users = { %q = 900 }", second))).apply()
	env.assertLimits(incidentEndpoint, "user:svc=900")
}
