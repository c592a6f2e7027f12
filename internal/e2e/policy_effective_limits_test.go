package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// assertEffectiveLimits compares effective_limits in the state of policy p with expected, a sorted list of
// KEY=LIMIT. Each key omits the prefix "GET /now/v2/table/".
func (env *testEnv) assertEffectiveLimits(expected string) {
	env.t.Helper()
	var entries []string
	for _, resource := range env.readState().Resources {
		if resource.Name == "p" {
			limits, _ := resource.Instances[0].Attributes["effective_limits"].(map[string]any)
			for key, limit := range limits {
				entries = append(entries, fmt.Sprint(strings.TrimPrefix(key, "GET /now/v2/table/"), "=", limit))
			}
		}
	}
	slices.Sort(entries)
	fixture.AssertEqual(env.t, "effective_limits", strings.Join(entries, ", "), expected)
}

func TestEffectiveLimits_ChangeAndDrift_PlanShowsOneLinePerLimit(t *testing.T) {
	env := newTestEnv(t)
	endpoints := endpointsArg(incidentEndpoint, problemEndpoint)
	env.writeConfig(policyBlock("p", endpoints, "all_users = 100", "users = { svc_reporting = 500 }")).apply()
	env.AddRule(row{"type": "User", "user": env.userID("admin"), "requests": "9000"})
	overrides := overridesArg(
		incidentEndpoint,
		"users = { svc_reporting = 5000 }",
		problemEndpoint,
		"roles = { itil = 200 }",
	)
	env.writeConfig(policyBlock("p", endpoints, "all_users = 100", "users = { svc_reporting = 500 }", overrides)).
		apply().assertContains(`~ effective_limits = {
			- "GET /now/v2/table/incident user:admin"         = 9000 -> null
			~ "GET /now/v2/table/incident user:svc_reporting" = 500 -> 5000
			+ "GET /now/v2/table/problem role:itil"           = 200
			# (3 unchanged elements hidden)
		}`)
	env.assertLimits(incidentEndpoint, "all=100 user:svc_reporting=5000")
}

func TestEffectiveLimits_UnknownArguments_AreKnownAfterApply(t *testing.T) {
	env := newTestEnv(t)
	const computed = "terraform_data.computed.output"
	for i, test := range []struct{ input, argument, expected string }{
		{"100", "all_users = " + computed, "incident all_users=100"},
		{"200", "users = { itil = " + computed + " }", "incident user:itil=200"},
		{`"admin"`, "users = { (" + computed + ") = 300 }", "incident user:admin=300"},
		{"{ itil = 400 }", overridesArg(incidentEndpoint, "roles = "+computed), "incident role:itil=400"},
		{"{ limit = null }", "all_users = " + computed + ".limit", ""},
	} {
		// A new trigger makes the output unknown in each plan.
		source := fmt.Sprintf(
			"resource \"terraform_data\" \"computed\" {\n input = %s\n triggers_replace = %d\n}",
			test.input,
			i,
		)
		env.writeConfig(source, policyBlock("p", test.argument)).apply().assertContains("policy with unknown values")
		env.assertEffectiveLimits(test.expected)
	}
	env.assertEmptyPlan()
}

func TestEffectiveLimits_OneUserInTwoSpellings_HasOneEntryPerRule(t *testing.T) {
	env := newTestEnv(t)
	userID := env.userID("svc_reporting")
	env.writeConfig(policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), "users = { svc_reporting = 100 }",
		overridesArg(incidentEndpoint, "users = { SVC_Reporting = 200 }",
			problemEndpoint, fmt.Sprintf("users = { %q = 300 }", userID)))).apply()
	env.assertEffectiveLimits("incident user:SVC_Reporting=200, problem user:" + userID + "=300")
	env.assertEmptyPlan()
	env.plan("-refresh-only", "-detailed-exitcode")
}

// The provider sees the same sequence if another resource in the apply creates the user.
func TestEffectiveLimits_UserCreatedAfterPlan_PlansAreConsistent(t *testing.T) {
	userID := strings.Repeat("3", 32)
	for name, overrideKey := range map[string]string{"another case": "SVC_NEW", "sys_id": userID} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			endpoints := endpointsArg(incidentEndpoint, problemEndpoint)
			env.writeConfig(policyBlock("p", endpoints, "users = { svc_new = 100 }",
				overridesArg(problemEndpoint, fmt.Sprintf("users = { %q = 200 }", overrideKey)))).
				plan("-out=plan")
			env.AddRow(simulator.UsersTable, row{"sys_id": userID, "user_name": "svc_new", "active": "true"})
			env.apply("plan")
			env.assertLimits(incidentEndpoint, "user:svc_new=100")
			env.assertLimits(problemEndpoint, "user:svc_new=200")
			env.assertEmptyPlan()
		})
	}
}

func TestEffectiveLimits_RenameAndClone_AreNoDiff(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", documentedLimits)).apply()
	env.writeConfig(policyBlock("p", strings.Replace(documentedLimits, "5000", "6000", 1))).plan("-out=plan")
	env.UpdateRow(simulator.UsersTable, env.userID("svc_monitoring"), row{"user_name": "monitor"})
	env.UpdateRow(simulator.RolesTable, env.roleID("itil"), row{"name": "agent"})
	env.apply("plan")
	env.assertLimits(incidentEndpoint, "all=1000 role:agent=2000 user:monitor=6000")

	env.SimulateClone()
	env.assertEmptyPlan()
	env.apply("-refresh-only")
	env.assertEffectiveLimits("incident all_users=1000, incident role:itil=2000, incident user:svc_monitoring=6000")
}
