package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// injectFaultAfter passes successCount matching requests through, and injects fault into the next.
func (env *testEnv) injectFaultAfter(method, target string, successCount int, fault simulator.Fault) {
	env.InjectFault(method, target, successCount, simulator.PassThrough)
	env.InjectFault(method, target, 1, fault)
}

// throttleAfter returns a fault that calls action and then responds with a 429 and a 1-second Retry-After.
func throttleAfter(action func()) simulator.Fault {
	return func(x *simulator.Exchange) {
		action()
		simulator.RespondRateLimited("rule", "1")(x)
	}
}

func TestPolicyResource_EditDuringRefreshWait_IsNotOverwritten(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", env.manyUsersArg(3, 100))).apply()
	env.writeConfig(policyBlock("p", env.manyUsersArg(3, 200))).plan("-out=plan")
	env.setenv("SERVICENOW_PAGE_SIZE=2")
	firstPageRuleID := env.ListManagedRules()[0].ID()
	var waited atomic.Bool
	env.InjectFault(http.MethodGet, rulesTable, simulator.Always, func(x *simulator.Exchange) {
		query := x.Query.Get("sysparm_query")
		isSecondPage := strings.Contains(query, "rest_api_resource") && strings.Contains(query, "sys_id>")
		if isSecondPage && !waited.Swap(true) {
			throttleAfter(func() { env.UpdateRow(rulesTable, firstPageRuleID, row{"requests": "7"}) })(x)
			return
		}
		simulator.PassThrough(x)
	})
	env.runExpectingError("apply", "plan").assertContains(firstPageRuleID)
	fixture.AssertEqual(t, "the edited rule", env.findRuleID(row{"requests": "7"}), firstPageRuleID)
}

func TestPolicyResource_EditDuringLookupWait_IsNotOverwritten(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 100", "users = { gone = 5 }"))
	gone := env.AddUser("gone")
	env.apply()
	env.DeleteRow(simulator.UsersTable, gone)
	env.writeConfig(policyBlock("p", "all_users = 200")).plan("-out=plan")
	edited := env.findRuleID(row{"type": "All"})
	env.InjectFault(
		http.MethodGet,
		simulator.UsersTable,
		1,
		throttleAfter(func() { env.UpdateRow(rulesTable, edited, row{"requests": "7"}) }),
	)
	env.runExpectingError("apply", "plan").assertContains(edited)
	fixture.AssertEqual(t, "the edited rule", env.findRuleID(row{"requests": "7"}), edited)
}

func TestGate_AfterRateLimitWait_RereadsTraffic(t *testing.T) {
	for name, busyEndpoint := range map[string]string{
		"another policy's wait": problemEndpoint,
		"its own wait":          incidentEndpoint,
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			writePolicies := func(limit string) *testEnv {
				users := "users = { itil = " + limit + " }"
				return env.writeConfig(
					policyBlock("p", users),
					policyBlock("q", endpointsArg(problemEndpoint), users, "depends_on = ["+policyAddress+"]"),
				)
			}
			writePolicies("1000").apply()
			writePolicies("100").plan("-out=plan")
			busyRuleID := env.ListRows(rulesTable, row{"rest_api_resource": busyEndpoint})[0].ID()
			env.InjectFault(
				http.MethodPatch,
				rulesTable,
				1,
				throttleAfter(func() { env.AddCount(busyRuleID, env.userID("itil"), startTime, 900) }),
			)
			env.runExpectingError("apply", "plan").assertContains("would throttle 1 user", "itil "+busyEndpoint+" 900")
			env.assertLimits(busyEndpoint, "user:itil=1000")
		})
	}
}

func TestPlanReview_UnavailableInstance_FailsFast(t *testing.T) {
	for name, fault := range map[string]simulator.Fault{
		"502":         simulator.RespondStatus(http.StatusBadGateway),
		"no response": simulator.NeverRespond,
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			env.setenv("SERVICENOW_REQUEST_TIMEOUT=100ms")
			env.writeConfig(env.manyRulesBlock(100)).InjectFault("", "", simulator.Always, fault)
			env.assertMaxRequests(
				2,
				"the plan",
				func() { env.plan().assertContains("Plan review skipped every check", "100 to add") },
			)
		})
	}
}

func TestPolicyResource_WithoutTotal_AlwaysWarnsAndFailsOnHigherCount(t *testing.T) {
	const warning = "Unable to detect rows that an ACL filters"
	env := newTestEnvWithQuirks(t, simulator.Quirks{OmitsTotalCount: true, AggregatesHiddenRows: true})
	env.writeConfig(policyBlock("p", "all_users = 1000", "users = { admin = 5 }")).apply().assertContains(warning)
	env.seedCounts("itil", 300)

	env.HideRows(rulesTable, matchID(env.findRuleID(row{"type": "User"})))
	env.assertNoWrites(func() { env.applyExpectingError().assertContains("hides a rule on " + incidentEndpoint) })

	env.ClearACLs()
	env.HideRows(simulator.CountsTable, matchAllRows)
	env.writeConfig(
		policyBlock("p", "all_users = 100", "users = { admin = 5 }"),
		policyBlock("q", endpointsArg(problemEndpoint)),
	)
	env.runExpectingError("plan").assertContains("Unable to determine which users", "hides rows")

	env.DenyAccess(simulator.AggregateAPI)
	fixture.AssertEqual(t, "warnings", strings.Count(env.plan("-json").raw, `"summary":"`+warning), 1)
}

func TestViolationsDataSource_AggregateAPIDenied_LogsFallback(t *testing.T) {
	env := newTestEnv(t)
	env.setenv("SERVICENOW_PAGE_SIZE=4", "TF_LOG_PROVIDER=WARN")
	for range 10 {
		env.AddViolation("rule", env.userID("itil"), startTime)
	}
	env.DenyAccess(simulator.AggregateAPI)
	env.writeConfig(dataBlock("rate_limit_violations", "all", "limit = 1"))
	env.plan().assertContains("Reading every violation", "/api/now/v1/stats/sys_rate_limit_violations with 403")

	env.injectFaultAfter(http.MethodGet, simulator.ViolationsTable, 1, simulator.RespondStatus(http.StatusBadRequest))
	env.setenv("TF_LOG_PROVIDER=")
	env.runExpectingError("plan").assertContains("400 Bad Request", "403 Forbidden")
}
