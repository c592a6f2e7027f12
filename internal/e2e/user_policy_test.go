package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const (
	userPolicyAddress = "servicenow_rate_limit_user_policy.u"
	markerPattern     = `^\[user_policy [0-9a-f]{10}\] *`
)

// userPolicyBlock returns a servicenow_rate_limit_user_policy block for user, with limits by endpoint and lines.
func userPolicyBlock(label, user string, limits map[string]int, lines ...string) string {
	var entries []string
	for _, endpoint := range slices.Sorted(maps.Keys(limits)) {
		entries = append(entries, fmt.Sprintf("%q = %d", endpoint, limits[endpoint]))
	}
	const block = "resource \"servicenow_rate_limit_user_policy\" %q {\n  user = %q\n  limits = { %s }\n  %s\n}\n"
	return fmt.Sprintf(block, label, user, strings.Join(entries, ", "), strings.Join(lines, "\n  "))
}

// countMarkedRules returns the number of rules whose name starts with a user policy's marker.
func (env *testEnv) countMarkedRules() int {
	marker := regexp.MustCompile(markerPattern)
	isUnmarked := func(rule row) bool { return !marker.MatchString(rule["name"]) }
	return len(slices.DeleteFunc(env.ListRows(rulesTable, nil), isUnmarked))
}

func TestUserPolicyResource_Lifecycle_WritesOnlyItsUsersRules(t *testing.T) {
	env := newTestEnv(t)
	const orders = "POST /x_acme/v1/orders"
	platform := policyBlock("p", "all_users = 100")
	limits := map[string]int{"get /api/now/v2/table/incident": 5000, orders: 200}
	env.writeConfig(platform, userPolicyBlock("u", "svc_reporting", limits)).
		apply().assertContains(`+ "` + incidentEndpoint + ` user:svc_reporting" = 5000`)
	env.assertLimits(incidentEndpoint, "all=100 user:svc_reporting=5000")
	env.assertLimits(orders, "user:svc_reporting=200")
	fixture.AssertEqual(t, "marked rules", env.countMarkedRules(), 2)
	env.assertMaxRequests(1, "an unchanged plan", func() { env.assertEmptyPlan().assertNotContains("Warning") })
	respelled := map[string]int{incidentEndpoint: 5000, orders: 200}
	env.writeConfig(platform, userPolicyBlock("u", "svc_reporting", respelled)).assertEmptyPlan()

	limits = map[string]int{incidentEndpoint: 6000, problemEndpoint: 50}
	env.writeConfig(platform, userPolicyBlock("u", "svc_reporting", limits)).
		apply().assertContains("0 added, 1 changed, 0 destroyed", "= 5000 -> 6000")
	env.assertLimits(incidentEndpoint, "all=100 user:svc_reporting=6000")
	env.assertLimits(orders, "")

	env.writeConfig(platform, userPolicyBlock("u", "svc_cmdb_sync", limits)).
		apply().assertContains("0 added, 1 changed, 0 destroyed")
	env.assertLimits(incidentEndpoint, "all=100 user:svc_cmdb_sync=6000")
	env.assertLimits(problemEndpoint, "user:svc_cmdb_sync=50")
	env.assertNoWrites(
		func() { env.applyExpectingError("-replace=" + userPolicyAddress).assertContains("Unable to replace") },
	)

	env.writeConfig(platform, userPolicyBlock("u", "svc_cmdb_sync", nil)).apply()
	env.assertLimits(incidentEndpoint, "all=100")
	env.assertEmptyPlan()
	env.mustRun("destroy", "-auto-approve")
	fixture.AssertEqual(t, "remaining rules", len(env.ListRows(rulesTable, nil)), simulator.BuiltInRuleCount)
}

func TestUserPolicyResource_TransferInBothDirections_KeepsRuleAndCounts(t *testing.T) {
	for name, isSameWorkspace := range map[string]bool{"same workspace": true, "another workspace": false} {
		t.Run(name, func(t *testing.T) {
			env := newFrozenClockEnv(t)
			team := env
			if !isSameWorkspace {
				team = env.newSiblingModule()
			}
			withUser, withoutUser := policyBlock(
				"p",
				"all_users = 10",
				"users = { itil = 500 }",
			), policyBlock(
				"p",
				"all_users = 10",
			)
			env.writeConfig(withUser).apply()
			env.SimulateRequests("itil", "incident", 400)
			ruleID := env.findRuleID(row{"type": "User"})

			team.writeFile("team.tf", userPolicyBlock("u", "itil", map[string]int{incidentEndpoint: 500}))
			team.apply().assertContains("adopts 1 existing rule")
			fixture.AssertEqual(t, "marked rules", env.countMarkedRules(), 1)
			env.assertNoWrites(func() {
				env.writeConfig(strings.Replace(withUser, "500", "600", 1)).
					applyExpectingError().assertContains("servicenow_rate_limit_user_policy", `user "itil"`)
				env.writeConfig(withoutUser).apply()
				env.assertEmptyPlan().assertNotContains("Warning")

				env.writeConfig(withUser).apply()
				team.writeFile("team.tf", team.removeWithoutDestroy(userPolicyAddress))
				team.apply()
				name := regexp.MustCompile(markerPattern).
					ReplaceAllString(env.getColumn(rulesTable, ruleID, "name"), "")
				env.UpdateRow(rulesTable, ruleID, row{"name": name})
				env.assertEmptyPlan().assertNotContains("Warning")
			})
			counts := env.ListRows(simulator.CountsTable, row{"rate_limit_rule": ruleID, "request_count": "400"})
			fixture.AssertEqual(t, "counts under the original rule", len(counts), 1)

			env.writeConfig(strings.Replace(withUser, "500", "600", 1)).apply()
			fixture.AssertEqual(t, "sys_id of the updated rule", env.findRuleID(row{"requests": "600"}), ruleID)
		})
	}
}

func TestUserPolicyResource_ForEachKeyRenamed_FailsUntilMovedBlockIsAdded(t *testing.T) {
	env := newTestEnv(t)
	formatBlock := func(key string) string {
		return userPolicyBlock(
			"u",
			"itil",
			map[string]int{incidentEndpoint: 500},
			fmt.Sprintf("for_each = { %s = 1 }", key),
		)
	}
	env.writeConfig(formatBlock("old")).apply()
	env.assertNoWrites(func() {
		env.writeConfig(formatBlock("new")).applyExpectingError().assertContains("for_each key", "moved {")
		env.writeConfig(formatBlock("new"), movedBlock(userPolicyAddress+`["old"]`, userPolicyAddress+`["new"]`)).
			apply().assertContains("0 added, 0 changed, 0 destroyed")
	})
	env.assertLimits(incidentEndpoint, "user:itil=500")
}

func TestUserPolicyResource_InvalidInput_ErrorNamesKeyAndNothingIsWritten(t *testing.T) {
	env := newTestEnv(t)
	env.assertNoWrites(func() {
		env.writeConfig(
			userPolicyBlock("a", "itil", map[string]int{"/now/table/problem": 1}),
			userPolicyBlock("b", "itil", map[string]int{incidentEndpoint: 1, "get /api/now/v2/table/incident": 2}),
			userPolicyBlock("c", "itil", map[string]int{problemEndpoint: -1}),
		).applyExpectingError().assertContains(
			`In the key "/now/table/problem"`,
			`"`+incidentEndpoint+`" and "get /api/now/v2/table/incident" are the same endpoint`,
			`Invalid limits["`+problemEndpoint+`"]`,
		)
		env.writeConfig(userPolicyBlock("u", "itli", map[string]int{incidentEndpoint: 1})).
			applyExpectingError().assertContains(`has no user "itli"`)
		env.writeConfig(userPolicyBlock("u", "itil", map[string]int{incidentEndpoint: 1, problemEndpoint: 0})).
			applyExpectingError().assertContains("a limit of 0", problemEndpoint)
	})
	fixture.AssertEqual(t, "resources in state", len(env.readState().Resources), 0)
}

func TestUserPolicyResource_UnknownValues_OnlyKeysMustBeKnown(t *testing.T) {
	env := newTestEnv(t)
	formatConfig := func(user string, limit int, limitsArgument string) string {
		return fmt.Sprintf(`resource "terraform_data" "computed" {
  input = { user = %q, limit = %d, endpoint = %q }
}
resource "servicenow_rate_limit_user_policy" "u" {
  user   = terraform_data.computed.output.user
  limits = %s
}`, user, limit, incidentEndpoint, limitsArgument)
	}
	env.writeConfig(formatConfig("itil", 500, "{ (terraform_data.computed.output.endpoint) = 500 }")).
		runExpectingError("plan").assertContains("limits must be known in the plan")

	const unknownLimit = `{ "` + incidentEndpoint + `" = terraform_data.computed.output.limit }`
	env.writeConfig(formatConfig("itil", 500, unknownLimit)).apply()
	env.assertLimits(incidentEndpoint, "user:itil=500")
	env.writeConfig(formatConfig("admin", 600, unknownLimit)).apply()
	env.assertLimits(incidentEndpoint, "user:admin=600")
	env.assertEmptyPlan()
}
