package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestRuleResource_AddressChangeWithoutMovedBlock_FailsPlan(t *testing.T) {
	env := newTestEnv(t)
	env.setenv("SERVICENOW_PLAN_REVIEW=false")
	env.writeConfig(ruleBlock("old")).apply()
	env.writeConfig(ruleBlock("new", `name = "old"`, `user = "itil"`)).
		runExpectingError("plan").
		assertContains("with the same name", "moved {")
	env.writeConfig(ruleBlock("new")).
		runExpectingError("plan").
		assertContains("assigns its all-users endpoint", "moved {")
	env.writeConfig(ruleBlock("new"), "moved {\n from = servicenow_rate_limit_rule.old\n "+
		"to = servicenow_rate_limit_rule.new\n}").
		apply().
		assertContains("0 added, 1 changed, 0 destroyed")
	env.assertStateMatchesServer(1)
}

func TestRuleResource_CountIndexShift_FailsPlan(t *testing.T) {
	env := newTestEnv(t)
	formatRulesBlock := func(tables string) string {
		return ruleBlock(
			"r",
			"count = length("+tables+")",
			"name = "+tables+"[count.index]",
			`endpoint = "GET /now/table/${`+tables+`[count.index]}"`,
		)
	}
	env.writeConfig(formatRulesBlock(`["incident", "problem"]`)).apply()
	env.writeConfig(formatRulesBlock(`["cmdb_ci", "incident", "problem"]`)).
		runExpectingError("plan").
		assertContains("moved {")
	env.writeConfig(formatRulesBlock(`["problem"]`)).runExpectingError("plan").assertContains("moved {")
}

func TestRuleReplacement_CreateWouldFail_KeepsRule(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(
		ruleBlock("name"), ruleBlock("user", `user = "itil"`), ruleBlock("api", `endpoint = "POST /x_acme/v1/orders"`),
	).
		apply()
	env.AddRule(row{"name": "name", "table": "problem"})
	env.DenyAccess(simulator.UsersTable, simulator.CatalogueAPI)
	for label, cause := range map[string]string{
		"name": "The name is already used",
		"user": `Looking up user "itil"`,
		"api":  "The API catalogue",
	} {
		env.applyExpectingError("-replace=servicenow_rate_limit_rule."+label).
			assertContains("could not be created again", cause)
	}
	env.mustRun("taint", "servicenow_rate_limit_rule.user")
	env.applyExpectingError().assertContains("could not be created again")
	env.assertStateMatchesServer(3)
}

func TestRuleReplacement_ReplaceOrTaint_HasNoSpuriousWarnings(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a"), env.manyRulesBlock(8)).apply()
	originalID := env.getServerRule("a").ID()

	args := []string{"-replace=servicenow_rate_limit_rule.a"}
	for i := range 8 {
		args = append(args, fmt.Sprintf("-replace=servicenow_rate_limit_rule.many[%d]", i))
	}
	env.apply(args...).assertContains("9 added, 0 changed, 9 destroyed").assertNotContains("Warning")
	env.mustRun("taint", "servicenow_rate_limit_rule.a")
	output := env.apply().
		assertContains("1 added, 0 changed, 1 destroyed", `The name "a" is already used`, "If that rule is tainted")
	fixture.AssertEqual(t, "warnings", strings.Count(output.assertNotContains("more similar").normalized, "Warning"), 1)
	env.assertStateMatchesServer(9)
	if env.getServerRule("a").ID() == originalID {
		t.Errorf("sys_id = %s, expected a new one", originalID)
	}
}

func TestRuleReplacement_CreateBeforeDestroy_FailsAndKeepsRule(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a", "lifecycle { create_before_destroy = true }")).apply()
	env.applyExpectingError("-replace=servicenow_rate_limit_rule.a").assertContains("remove create_before_destroy")
	env.assertStateMatchesServer(1)
	env.assertEmptyPlan()
}
