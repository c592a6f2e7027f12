package e2e

import (
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var fixturePolicy = policyBlock(
	"p",
	endpointsArg("get /api/now/v2/table/incident"),
	"all_users = 100",
	"roles = { fixture_role = 100 }",
	"users = { svc_fixture = 100 }",
	"accept_throttling = { svc_fixture = 50 }",
	`on_throttle = "warn"`,
)

func TestPolicyResource_StateVersion0_PlanIsEmpty(t *testing.T) {
	env := newTestEnv(t)
	user, role := env.loadStateFixture("policy-v0.tfstate")
	env.AddRule(row{"name": "all users"})
	env.AddRule(row{"name": "role", "type": "Role", "role": role})
	env.AddRule(row{"name": "user", "type": "User", "user": user})
	env.DenyAccess(
		simulator.UsersTable,
		simulator.RolesTable,
	) // only the private state can resolve names

	env.writeConfig(fixturePolicy).assertEmptyPlan().assertNotContains("Warning")
	env.plan("-refresh-only", "-detailed-exitcode")
	env.plan("-refresh=false", "-detailed-exitcode")

	// This state has no effective_limits, which an update must set even without a refresh.
	env.ClearACLs()
	env.writeConfig(strings.Replace(fixturePolicy, "all_users = 100", "all_users = 200", 1)).apply("-refresh=false")
	env.assertEffectiveLimits("incident all_users=200, incident role:fixture_role=100, incident user:svc_fixture=100")
}

// In the fixture, a failed apply has set a limit of 1 for svc_fixture, and has added problemEndpoint, where an
// unmanaged user has a rule.
func TestPolicyResource_StateAfterFailedApply_IsReverted(t *testing.T) {
	env := newFrozenClockEnv(t)
	user, _ := env.loadStateFixture("policy-unfinished-v0.tfstate")
	env.AddRule(
		row{"name": "svc_fixture [119ba28971] " + incidentEndpoint, "type": "User", "user": user, "requests": "1",
			"sys_created_by": simulator.ServiceAccount},
	)
	env.AddRule(row{"table": "problem", "type": "User", "user": env.userID("svc_reporting")})
	env.SimulateRequests("svc_fixture", "incident", 50)
	env.writeConfig(policyBlock("p", "all_users = 100")).apply()
	env.assertLimits(incidentEndpoint, "all=100")
	env.assertLimits(problemEndpoint, "user:svc_reporting=100")
}

var fixtureUserPolicy = userPolicyBlock("u", "svc_fixture", map[string]int{"get /api/now/v2/table/incident": 100},
	"accept_throttling = 50", `on_throttle = "warn"`)

func TestUserPolicyResource_StateVersion0_PlanIsEmpty(t *testing.T) {
	env := newTestEnv(t)
	user, _ := env.loadStateFixture("user-policy-v0.tfstate")
	env.AddRule(
		row{
			"name": "[user_policy 2eb071ff46] [42231fe9cc] svc_fixture GET /now/v2/table/incident",
			"type": "User",
			"user": user,
		},
	)
	env.DenyAccess(simulator.UsersTable) // only the private state can resolve the name

	env.writeConfig(fixtureUserPolicy).assertEmptyPlan().assertNotContains("Warning")
	env.plan("-refresh-only", "-detailed-exitcode")
	env.plan("-refresh=false", "-detailed-exitcode")
	env.assertNoWrites(func() { env.newSiblingModule().writeConfig(policyBlock("p")).apply() })
}
