package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestRuleResource_DeleteAfterCloneWithSeveralCopies_Fails(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply()
	env.AddRule(row{"name": "a", "type": "User", "user": env.userID("itil"), "requests": "5"})
	env.plan("-destroy", "-out=saved")
	env.SimulateClone()
	env.runExpectingError("apply", "saved").assertContains("as happens after a clone")
	env.runExpectingError("plan", "-destroy").assertContains("Multiple rules match a missing rule")
	fixture.AssertEqual(t, "rules", len(env.ListRows(rulesTable, row{"name": "a"})), 2)
}

func TestRuleResource_DeleteAfterCloneWithHiddenCopy_Fails(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).apply()
	env.plan("-destroy", "-out=saved")
	env.SimulateClone()
	env.HideRows(rulesTable, matchID(env.getServerRule("a").ID()))
	env.runExpectingError("plan", "-destroy").assertContains(`may be "a" under a new sys_id`)
	env.runExpectingError("apply", "saved").assertContains(`may be "a" under a new sys_id`)
	fixture.AssertEqual(t, "rules in state", len(env.readStateRules()), 1)
}

func TestEffectiveLimit_GuestWithUnreadableRoles_IsNotEvaluated(t *testing.T) {
	env := newTestEnv(t)
	env.AddRule(row{"name": "public", "type": "Role", "role": env.roleID("public")})
	env.writeConfig(ruleBlock("g", `user = "guest"`, "requests_per_hour = 1000")).apply()
	env.seedRuleCounts("g", "guest", 150)
	env.DenyAccess(simulator.RolesTable)
	env.writeConfig("").plan().assertContains("the role public, which guest holds").assertNotContains("with no limit")
	env.writeConfig(
		dataBlock("effective_rate_limit", "guest", `user = "guest"`, fmt.Sprintf("endpoint = %q", incidentEndpoint)),
	)
	env.runExpectingError("plan").assertContains("the role public, which guest holds")
}

func TestDataSources_EmptyPageWithoutTotal_ContinuePaging(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{OmitsTotalCount: true})
	env.setenv("SERVICENOW_PAGE_SIZE=10")
	env.DenyAccess(simulator.AggregateAPI)
	visible := env.AddRule(row{"sys_id": "ffff", "name": "visible"})
	env.AddViolation(visible, env.userID("itil"), time.Now().Add(-time.Hour))
	for i := range 12 {
		env.AddRule(
			row{"sys_id": fmt.Sprintf("%032d", i), "name": "hidden", "type": "User", "user": env.userID("admin")},
		)
		env.AddViolation(visible, env.userID("admin"), time.Now())
	}
	env.HideRows(rulesTable, func(r row) bool { return r["name"] == "hidden" })
	admin := env.userID("admin")
	env.HideRows(simulator.ViolationsTable, func(r row) bool { return r["user"] == admin })
	env.writeConfig(
		dataBlock("rate_limit_rules", "all", `name_regex = "visible"`),
		dataBlock("rate_limit_violations", "all", "limit = 5"),
		outputBlock("rules", "data.servicenow_rate_limit_rules.all.rules[*].name"),
		outputBlock("violators", "data.servicenow_rate_limit_violations.all.violations[*].user"),
	).apply()
	env.assertOutputs("rules", `["visible"]`, "violators", `["itil"]`)
}

func TestProvider_EscapedSecretInResponse_IsRedacted(t *testing.T) {
	env := newTestEnv(t)
	env.setenv("SERVICENOW_HEADERS=X-Key: Token c2VjcmV0+a2V5MQ==")
	env.writeConfig(dataBlock("rate_limit_rules", "all"))
	for _, body := range []string{
		`{"message":"bad key c2VjcmV0+a2V5MQ\u003d\u003d or c2VjcmV0\u002Ba2V5MQ=="}`,
		`<p>bad key c2VjcmV0&#x2B;a2V5MQ&#61;&#61;</p>`,
	} {
		env.ClearFaults()
		response := simulator.Response{Status: http.StatusForbidden, Header: http.Header{}, Body: []byte(body)}
		env.InjectFault("", "", simulator.Always, simulator.RespondWith(response))
		env.runExpectingError("plan").assertContains("bad key [redacted]").assertNotContains("c2VjcmV0")
	}
}

func TestRuleResource_DeletedUser_MovesWithoutWarning(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply()
	env.DeleteRow(simulator.UsersTable, env.userID("itil"))
	env.writeConfig(ruleBlock("a", `user = "itil"`, `endpoint = "GET /now/v1/table/incident"`)).
		apply().
		assertNotContains("will fail")
	env.assertColumns("a", row{"rest_api_resource": "GET /now/v1/table/incident"})
}
