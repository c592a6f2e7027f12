package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestPolicyResource_MovedFromRuleResource_SuggestsRemovedBlock(t *testing.T) {
	skipUnlessSupported(t, "moves between types", "1.8.0")
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).apply()
	env.writeConfig(policyBlock("p", "all_users = 100")).
		runExpectingError("plan").
		assertContains("removed {").
		assertNotContains("moved { from = <old address> to")
	env.writeConfig(policyBlock("p", "all_users = 100"), movedBlock("servicenow_rate_limit_rule.a", policyAddress)).
		runExpectingError("plan").assertContains("a single rule cannot be moved to it", "removed {")
}

func TestPolicyResource_EndpointWithTwoOwners_FailsPlan(t *testing.T) {
	env := newTestEnv(t)
	owner := policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), "all_users = 100")
	env.writeConfig(owner).apply()
	env.assertNoWrites(func() {
		env.writeConfig(owner, policyBlock("q", "all_users = 100")).
			applyExpectingError().
			assertContains("two policies both manage " + incidentEndpoint)
		env.writeConfig(owner, ruleBlock("r", `user = "itil"`)).
			applyExpectingError().
			assertContains("a policy and a rule resource both manage")
		newOwner := policyBlock("q", endpointsArg(problemEndpoint), "all_users = 100")
		env.writeConfig(policyBlock("p", "all_users = 100"), newOwner).
			applyExpectingError().
			assertContains("one releases the endpoint", "moved {", "removed {", "destroy = false")
		env.writeConfig(policyBlock("q", endpointsArg(incidentEndpoint, problemEndpoint), "all_users = 100")).
			applyExpectingError().
			assertContains("one releases the endpoint")
		env.writeConfig(policyBlock("q", endpointsArg(incidentEndpoint, problemEndpoint), "all_users = 100"),
			"moved {\n from = "+policyAddress+"\n to = servicenow_rate_limit_policy.q\n}").apply()
	})
}

func TestPolicyResource_RemovedRuleResources_AreAdoptedWithoutWrites(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("all"), env.manyRulesBlock(3)).apply()
	replacement := policyBlock("p", "all_users = 100", env.manyUsersArg(3, 100))
	env.assertNoWrites(func() {
		env.writeConfig(replacement).
			runExpectingError("plan").
			assertContains("a policy and a rule resource", "removed {")
		removedBlocks := env.removeWithoutDestroy("servicenow_rate_limit_rule.all", "servicenow_rate_limit_rule.many")
		env.writeConfig(replacement, removedBlocks).
			apply().
			assertContains("adopts 4 existing rules")
	})
	fixture.AssertEqual(t, "rule resources", len(env.readStateRules()), 0)
	env.writeConfig(replacement).assertEmptyPlan()
}

func TestPolicyResource_SplitByRemovedBlock_WritesNothing(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), documentedLimits)).apply()
	splitPolicies := policyBlock(
		"a",
		documentedLimits,
	) + policyBlock(
		"b",
		endpointsArg(problemEndpoint),
		documentedLimits,
	)
	env.assertNoWrites(func() {
		env.writeConfig(splitPolicies, env.removeWithoutDestroy(policyAddress)).apply().assertContains("2 added")
	})
	env.writeConfig(splitPolicies).assertEmptyPlan()
}

func TestPolicyResource_UnknownOwnership_FailsPlan(t *testing.T) {
	env := newTestEnv(t)
	const computed = `resource "terraform_data" "computed" { input = "incident" }`
	env.AddRule(row{})
	const output = "terraform_data.computed.output"
	const unknownLimit = "all_users = length(" + output + ")"
	for arguments, cause := range map[string]string{
		endpointsArg("GET /now/v2/table/${" + output + "}"): "endpoints must be known in the plan",
		"unmanaged_users = [" + output + "]":                "unmanaged_users must be known in the plan",
		unknownLimit:                                        "if its endpoints already have rules",
	} {
		env.writeConfig(computed, policyBlock("p", arguments)).
			runExpectingError("plan").
			assertContains(cause, "-target")
	}
	env.writeConfig(computed, policyBlock("p", endpointsArg(problemEndpoint), unknownLimit)).
		apply()
	env.assertLimits(problemEndpoint, "all=8")
}

func TestPolicyResource_EndpointMovesBetweenForEachEntries_SuggestedStepsWork(t *testing.T) {
	skipUnlessSupported(t, "removed blocks", "1.7.0")
	env := newTestEnv(t)
	forEachBlock := func(entries string) string {
		return policyBlock(
			"p",
			"for_each = "+entries,
			`endpoints = formatlist("GET /now/v2/table/%s", each.value)`,
			"all_users = 100",
		)
	}
	env.writeConfig(forEachBlock(`{ a = ["incident", "problem"], b = ["cmdb_ci"] }`)).apply()
	split := forEachBlock(`{ a2 = ["incident"], b = ["cmdb_ci", "problem"] }`)
	const unusedAddress = "servicenow_rate_limit_policy.unused"
	env.assertNoWrites(func() {
		env.writeConfig(split).
			runExpectingError("plan").
			assertContains("For one instance of for_each", "unused address")
		moved := movedBlock(policyAddress+`["a"]`, unusedAddress)
		env.writeConfig(split, moved, env.removeWithoutDestroy(unusedAddress)).
			apply()
	})
	env.writeConfig(split).assertEmptyPlan()
}

func TestPolicyResource_AdoptedRuleDeletedAfterPlan_SavedPlanWritesNothing(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(policyBlock("p", "all_users = 100", "users = { itil = 5 }")).apply()
	ruleID := env.AddRule(row{"table": "problem"})
	endpoints := endpointsArg(incidentEndpoint, problemEndpoint)
	env.writeConfig(policyBlock("p", endpoints, "all_users = 100", "users = { itil = 5 }")).
		plan("-out=plan").assertContains("adopts 1 existing rule", "+ adopted_rules = 1")
	env.DeleteRow(rulesTable, ruleID)

	// Terraform's own comparison of the two plans stops the apply, with a message that newOutput would reject.
	env.assertNoWrites(func() {
		if _, err := env.workspace.Run(
			t.Context(),
			"apply",
			"plan",
		); !strings.Contains(
			fmt.Sprint(err),
			".adopted_rules",
		) {
			t.Errorf("apply error = %v, expected it to name adopted_rules", err)
		}
	})
	env.apply()
	env.assertLimits(problemEndpoint, "all=100 user:itil=5")
}
