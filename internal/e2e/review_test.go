package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// seedRuleCounts adds counts that span 21 hours for user under ruleName. The peak is in an hour that no change resets.
func (env *testEnv) seedRuleCounts(ruleName, user string, requests int) {
	env.t.Helper()
	env.AddCount(env.getServerRule(ruleName).ID(), env.userID(user), startTime, requests)
	env.AddCount(env.getServerRule(ruleName).ID(), env.userID(user), startTime.Add(-20*time.Hour), requests/2)
}

func TestRuleReview_Reduction_ListsThrottledUsers(t *testing.T) {
	env := newTestEnv(t)
	userRule := ruleBlock("own", `user = "itil"`, "requests_per_hour = 9000")
	env.writeConfig(ruleBlock("all", "requests_per_hour = 1000"), userRule).apply()
	for i := range 9 {
		env.AddUser(fmt.Sprint("svc_", i))
		env.seedRuleCounts("all", fmt.Sprint("svc_", i), 499+i)
	}
	env.seedRuleCounts("own", "itil", 8000)

	env.writeConfig(ruleBlock("all", "requests_per_hour = 500"), userRule).plan().
		assertContains(`Rule "all" may throttle 7 users`,
			"- svc_8: peak 507 at 2030-01-01T08:00:00Z, limit 500 - svc_7:",
			"- and 2 more", "resets the current hour's counts").
		assertNotContains("itil:", "svc_1:")
	env.writeConfig(ruleBlock("all", "requests_per_hour = 507"), userRule).plan().assertNotContains("may throttle")
}

func TestRuleReview_DeletedOutsideTerraform_ReviewedAsCreate(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).apply()
	env.DeleteRow(rulesTable, env.getServerRule("a").ID())
	env.plan().assertContains("Impact of a new limit is unknown")
}

func TestRuleReview_Rename_NoWarningOrExtraRequest(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).apply()
	env.seedRuleCounts("a", "itil", 500)
	traffic := env.captureTraffic(func() {
		env.writeConfig(ruleBlock("a", `name = "b"`)).plan().assertContains("1 to change").assertNotContains("Warning")
	})
	fixture.AssertEqual(t, "requests", len(traffic.Requests), 1)
}

func TestRuleReview_LimitOnProviderUser_Warns(t *testing.T) {
	env := newTestEnv(t)
	env.setCredentials(oauthClientVariables)
	const rulesEndpoint = `endpoint = "GET /now/v2/table/sys_rate_limit_rules"`
	env.writeConfig(ruleBlock("a", rulesEndpoint, `role = "rate_limit_admin"`),
		ruleBlock("b", rulesEndpoint, `user = "itil"`),
		ruleBlock("c", `endpoint = "PUT /now/v2/table/sys_rate_limit_rules/{sys_id}"`)).
		plan().
		assertContains(`Rule "a" would limit Terraform's own user`, `signs in as "terraform"`).
		assertNotContains(`Rule "b"`, `Rule "c"`)
}

func TestRuleReview_UnmatchableRule_Warns(t *testing.T) {
	env := newTestEnv(t)
	env.UpdateRow(simulator.UsersTable, env.userID("itil"), row{"active": "false"})
	env.writeConfig(
		ruleBlock(
			"table",
			`endpoint = "GET /now/table/incidents"`,
		),
		ruleBlock("route", `endpoint = "GET /x_acme/order/{id}"`),
		ruleBlock("user", `user = "itil"`),
		ruleBlock("fine", `endpoint = "POST /now/import/imp_user"`),
	).plan().assertContains(
		`Rule "table" would match nothing`, `no table or database view named "incidents"`,
		`Rule "route" would match nothing`, "the nearest is GET /x_acme/orders/{order_id}",
		`Rule "user" would match nothing`, `user "itil" is inactive`,
	).assertNotContains(`Rule "fine"`)
}

func TestRuleReview_UnknownNames_TreatedAsDistinct(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(`resource "terraform_data" "x" {}`,
		ruleBlock("a", "count = 2", `name = "${count.index} ${terraform_data.x.id}"`)).
		plan().
		assertContains(`The instance would reject rule "(unnamed until apply, #`)
}

func TestRuleReview_CountsUnreadable_WarnsAndFailsFast(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(env.manyRulesBlock(12)).apply()
	env.writeConfig(env.manyRulesBlock(12, "requests_per_hour = 5"))
	for cause, fault := range map[string]simulator.Fault{
		"is exhausted": simulator.RespondRateLimited("rule", "3000"),
		"503":          simulator.RespondStatus(503),
		"403":          simulator.RespondStatus(403),
	} {
		env.ClearFaults()
		env.InjectFault("", simulator.CountsTable, simulator.Always, fault)
		traffic := env.captureTraffic(func() {
			env.plan("-parallelism=1").
				assertContains("Plan review skipped the check for throttled users", cause, "12 to change")
		})
		if n := len(traffic.Filter("", simulator.CountsTable)); n > 2 {
			t.Errorf("%s: count reads = %d, expected at most 2", cause, n)
		}
	}
}

func TestRuleReview_FailedRead_IsNotCached(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).plan("-out=plan")
	env.InjectFault(http.MethodGet, rulesTable, 1, simulator.RespondRateLimited("rule", "1"))
	env.mustRun("apply", "plan").assertContains("Plan review skipped every check")
	env.assertStateMatchesServer(1)
}

func TestRuleReview_Disabled_MakesNoRequests(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(`provider "servicenow" { plan_review = false }`, ruleBlock("a", `user = "nobody"`))
	fixture.AssertEqual(
		t,
		"requests",
		len(env.captureTraffic(func() { env.plan().assertNotContains("Warning") }).Requests),
		0,
	)
}

func TestRuleReview_ExistingDuplicate_WarnsWithoutExtraRequest(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply()
	other := env.AddRule(row{"name": "manual", "type": "User", "user": env.userID("itil"), "requests": "5"})
	expected := fmt.Sprintf(`"manual" (sys_id %s), limit 5`, other)
	env.assertMaxRequests(1, "a plan", func() { env.assertEmptyPlan().assertContains(expected) })
	env.assertMaxRequests(
		1,
		"an increase",
		func() {
			env.writeConfig(ruleBlock("a", `user = "itil"`, "requests_per_hour = 9000")).plan().assertContains(expected)
		},
	)
}

func TestRuleReview_DatabaseViewAndPublicRole_AreRecognized(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("view", `endpoint = "GET /now/table/incident_sla"`),
		ruleBlock("public", `role = "public"`, "requests_per_hour = 500")).
		apply().
		assertNotContains("match nothing")
	env.seedRuleCounts("public", "guest", 150)
	env.writeConfig(ruleBlock("public", `role = "public"`),
		dataBlock("effective_rate_limit", "guest", `user = "guest"`, fmt.Sprintf("endpoint = %q", incidentEndpoint)),
		outputBlock(
			"limit",
			"data.servicenow_effective_rate_limit.guest.requests_per_hour",
		)).
		plan().
		assertContains("guest: peak 150", "limit = 500")
}
