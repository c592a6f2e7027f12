package e2e

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestCircuitBreaker_OutageDuringUpdates_LimitsRequests(t *testing.T) {
	for name, fault := range map[string]simulator.Fault{
		"dropped":          simulator.DropConnection,
		"behind a gateway": simulator.RespondStatus(http.StatusBadGateway),
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			env.writeConfig(env.manyRulesBlock(60)).apply()
			env.writeConfig(env.manyRulesBlock(60, "requests_per_hour = 500")).plan("-out=plan")
			env.InjectFault(http.MethodPatch, rulesTable, 5, simulator.PassThrough)
			env.InjectFault(http.MethodPatch, rulesTable, 1, func(x *simulator.Exchange) {
				env.InjectFault("", "", simulator.Always, fault)
				fault(x)
			})
			traffic := env.captureTraffic(func() {
				env.runExpectingError("apply", "plan").
					assertContains("an earlier request exhausted its retries", "appears to be unavailable")
			})
			// 10 requests make 10 attempts each. Without the breaker, 55 updates and their rereads make 1,100.
			if len(traffic.Requests) > 200 {
				t.Errorf("request count = %d, expected at most 200", len(traffic.Requests))
			}

			env.ClearFaults()
			env.apply()
			fixture.AssertEqual(t, "rules updated", len(env.ListRows(rulesTable, row{"requests": "500"})), 60)
			env.assertStateMatchesServer(60)
		})
	}
}

func TestRuleResource_TokenRequestFails_IsNotInState(t *testing.T) {
	env := newTestEnv(t)
	env.setCredentials(oauthClientVariables)
	// Each token is already expired when issued, and token requests fail after the first rule is created.
	env.InjectFault("", simulator.TokenEndpoint, simulator.Always, func(x *simulator.Exchange) {
		if len(env.ListManagedRules()) > 0 {
			simulator.RespondStatus(http.StatusServiceUnavailable)(x)
			return
		}
		response := x.Execute()
		response.Body = bytes.Replace(response.Body, []byte(`"expires_in":1800`), []byte(`"expires_in":-1`), 1)
		x.Send(response)
	})
	env.writeConfig(ruleBlock("first"), env.manyRulesBlock(22, "depends_on = [servicenow_rate_limit_rule.first]"))
	traffic := env.captureTraffic(func() {
		env.applyExpectingError().assertContains("503", "/oauth_token.do").assertNotContains("tainted")
	})
	fixture.AssertEqual(t, "inserts", len(traffic.Filter(http.MethodPost, rulesTable)), 1)
	env.assertStateMatchesServer(1)
}

func TestRuleReset_Outage_RestoresLimit(t *testing.T) {
	env := newFrozenClockEnv(t)
	env.setenv("SERVICENOW_MAX_ATTEMPTS=2")
	env.writeConfig(ruleBlock("a")).apply()
	env.InjectFault(http.MethodPatch, rulesTable, 2, simulator.AfterCommit(func(x *simulator.Exchange) {
		env.InjectFault(http.MethodGet, rulesTable, simulator.Always, simulator.RespondStatus(http.StatusBadGateway))
		simulator.DropConnection(x)
	}))
	env.writeConfig(ruleBlock("a", formatResetTrigger("one"))).applyExpectingError().assertNotContains("may be left")
	env.assertColumns("a", row{"requests": "100"})
}
