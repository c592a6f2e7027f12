package provider

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const problemEndpoint = "GET /now/v2/table/problem"

var twoEndpoints = []string{incidentEndpoint, problemEndpoint}

// newPolicyConfig returns the configuration of a policy with arguments. Its endpoints default to incidentEndpoint.
func newPolicyConfig(arguments blockArgs) blockArgs {
	config := blockArgs{"endpoints": []string{incidentEndpoint}}
	maps.Copy(config, arguments)
	return config
}

// createPolicy adds a policy with arguments, as for newPolicyConfig, and applies it.
func (env *protocolEnv) createPolicy(arguments blockArgs) *testResource {
	env.t.Helper()
	resource := env.addResource(policyType, newPolicyConfig(arguments))
	env.apply().assertSuccess()
	return resource
}

// assertLimits fails the test unless the limits of the rules on endpoint, sorted as text, equal expected.
func (env *protocolEnv) assertLimits(endpoint, expected string) {
	env.t.Helper()
	var limits []string
	for _, rule := range env.ListRows(simulator.RulesTable, simulator.Row{"rest_api_resource": endpoint}) {
		limits = append(limits, rule["type"]+"="+rule["requests"])
	}
	slices.Sort(limits)
	fixture.AssertEqual(env.t, "rules on "+endpoint, strings.Join(limits, " "), expected)
}

func (env *protocolEnv) assertNoRuleWrites(action func()) {
	env.t.Helper()
	traffic := env.CaptureTraffic(action)
	writeCount := len(
		traffic.Filter("", simulator.RulesTable),
	) - len(
		traffic.Filter(http.MethodGet, simulator.RulesTable),
	)
	fixture.AssertEqual(env.t, "rule writes", writeCount, 0)
}

func (env *protocolEnv) assertMaxRequests(maxCount int, action func()) {
	env.t.Helper()
	if requests := env.CaptureTraffic(action).Requests; len(requests) > maxCount {
		env.t.Errorf("requests = %+v, expected at most %d", requests, maxCount)
	}
}

// assertTableRow requires that the diagnostics contain cells, with any whitespace between them.
func (r *protocolResult) assertTableRow(cells ...string) {
	r.t.Helper()
	assertContainsAll(r.t, strings.Join(strings.Fields(r.text), " "), strings.Join(cells, " "))
}

func TestPolicyResource_RespelledKeysAfterCloneAndRuleRename_WritesNothing(t *testing.T) {
	env := newProtocolEnvWithQuirks(t, simulator.Quirks{MaxNameLength: 40, UniqueNames: true})
	resource := env.createPolicy(blockArgs{
		"endpoints": twoEndpoints, "all_users": 1000,
		"roles": blockArgs{"itil": 2000}, "users": blockArgs{"svc_monitoring": 5000},
	})
	env.UpdateRow(simulator.RulesTable, env.ListManagedRules()[0].ID(), simulator.Row{"name": "renamed"})
	env.SimulateClone()

	resource.config = blockArgs{
		"endpoints": []string{"get /api/now/v2/table/Incident/", incidentEndpoint, problemEndpoint}, "all_users": 1000,
		"roles": blockArgs{" ITIL": 2000}, "users": blockArgs{env.UserID("svc_monitoring"): 5000},
	}
	env.assertMaxRequests(2, func() { env.apply().assertNoDiagnostics() })
	fixture.AssertEqual(t, "hasDiff", resource.hasDiff, true)
	env.assertMaxRequests(1, func() { env.assertEmptyPlan().assertNoDiagnostics() })
	env.DenyAccess(simulator.UsersTable, simulator.RolesTable)
	env.assertMaxRequests(1, func() { env.assertEmptyPlan().assertNoDiagnostics() })
}

func TestPolicyResource_UserDeletedRenamedAndRecreated_Converges(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.createPolicy(blockArgs{"users": blockArgs{"itil": 5, "admin": 7}})
	env.DeleteRow(simulator.UsersTable, env.UserID("itil"))
	env.UpdateRow(simulator.UsersTable, env.UserID("admin"), simulator.Row{"user_name": "root"})
	env.assertEmptyPlan().
		assertSuccess(`The user "itil" can no longer be found`, `The user "admin" was renamed to "root"`)

	resource.config["users"] = blockArgs{"itil": 5, "root": 7}
	env.assertNoRuleWrites(func() { env.apply().assertSuccess() })
	newRule := simulator.Row{"user": env.AddUser("itil"), "requests": "5"}
	env.apply().assertSuccess()
	env.assertLimits(incidentEndpoint, "User=5 User=7")
	fixture.AssertEqual(t, "rules for the new user", len(env.ListRows(simulator.RulesTable, newRule)), 1)
	env.assertEmptyPlan().assertNoDiagnostics()
}

func TestPolicyResource_UserBySysID_RenameIsNoDiff(t *testing.T) {
	env := newProtocolEnv(t)
	userID := env.UserID("itil")
	rule := env.addResource(ruleType, newRuleConfig("a", blockArgs{"user": "itil"}))
	resource := env.createPolicy(blockArgs{"endpoints": []string{problemEndpoint}, "users": blockArgs{"itil": 5}})
	rule.config["user"], resource.config["users"] = userID, blockArgs{userID: 5}
	env.apply().assertSuccess()
	fixture.AssertEqual(
		t,
		"diffs of the rule and the policy",
		[2]bool{rule.hasDiff, resource.hasDiff},
		[2]bool{false, true},
	)

	env.UpdateRow(simulator.UsersTable, userID, simulator.Row{"user_name": "agent"})
	env.assertNoRuleWrites(func() { env.apply().assertSuccess() })
	env.assertEmptyPlan().assertNoDiagnostics()
}

func TestPolicyResource_InvalidOnInstance_WritesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		arguments       blockArgs
		expectedPhrases []string
	}{
		"limit of zero": {blockArgs{"all_users": 0}, []string{"a limit of 0"}},
		"user not found": {
			blockArgs{"all_users": 5, "users": blockArgs{"admin": 5, "typo": 5}},
			[]string{`The user "typo" does not exist`, `has no user "typo"`},
		},
		"route not found": {
			blockArgs{"all_users": 5, "endpoints": []string{incidentEndpoint, "GET /x_acme/order"}},
			[]string{"catalogue has no route"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			env.addResource(policyType, newPolicyConfig(test.arguments))
			env.assertNoRuleWrites(func() { env.applyPlan(env.plan()).assertError(test.expectedPhrases...) })
		})
	}
}

func TestPolicyResource_CatalogueDenied_UsesAPIArgument(t *testing.T) {
	env := newProtocolEnv(t)
	env.DenyAccess(simulator.CatalogueAPI)
	env.createPolicy(blockArgs{
		"endpoints": []string{incidentEndpoint, "POST /x_acme/v1/orders"}, "all_users": 100, "api": "Orders",
	})
	titledRules := env.ListRows(simulator.RulesTable, simulator.Row{"api": "Orders"})
	fixture.AssertEqual(t, "rules with the configured title", len(titledRules), 1)
	env.assertEmptyPlan()
}

func TestPolicyResource_ExistingRules_AreAdoptedOnlyIfAsConfigured(t *testing.T) {
	env := newProtocolEnv(t)
	env.AddRule(simulator.Row{"name": "existing"})
	extraID := env.AddRule(
		simulator.Row{"name": "extra", "table": "problem", "type": "User", "user": env.UserID("itil")},
	)
	resource := env.addResource(policyType, newPolicyConfig(blockArgs{"all_users": 200}))
	env.assertNoRuleWrites(func() {
		env.plan().assertError(`"existing"`).
			assertTableRow("import { to = servicenow_rate_limit_policy.<name>",
				fmt.Sprintf("id = %q }", incidentEndpoint))
		resource.config["all_users"] = 100
		env.apply().assertSuccess("adopts 1 existing rule")

		env.providerConfig["plan_review"], resource.config["endpoints"] = false, twoEndpoints
		env.plan().assertError(`"extra"`, "overrides", "unmanaged_users")
		env.HideRows(simulator.RulesTable, func(rule simulator.Row) bool { return rule.ID() == extraID })
		env.plan().assertError("hides a rule on " + problemEndpoint)
	})
	resource.config["endpoints"] = []string{incidentEndpoint}
	env.assertEmptyPlan()
}

func TestPolicyResource_RuleResourceOnEndpoint_ConflictsUnlessUserIsUnmanaged(t *testing.T) {
	env := newProtocolEnv(t)
	env.addResource(ruleType, newRuleConfig("unmanaged", blockArgs{"user": env.UserID("svc_monitoring")}))
	resource := env.createPolicy(blockArgs{"all_users": 1000, "unmanaged_users": []string{"SVC_*"}})
	env.assertMaxRequests(1, func() { env.assertEmptyPlan().assertNoDiagnostics() })
	resource.config["all_users"] = 2000
	env.apply().assertSuccess()

	env.addResource(ruleType, newRuleConfig("managed", blockArgs{"user": "itil"}))
	env.plan().assertError("a policy and a rule resource both manage", "unmanaged_users")
}

func TestPolicyResource_UnmanagedUserDeleted_PlanIsEmpty(t *testing.T) {
	for _, entryKind := range []string{"prefix", "sys_id"} {
		t.Run(entryKind, func(t *testing.T) {
			env := newProtocolEnv(t)
			userID := env.UserID("svc_reporting")
			entry := map[string]string{"prefix": "SVC_*", "sys_id": userID}[entryKind]
			env.addResource(ruleType, newRuleConfig("a", blockArgs{"user": "svc_reporting"}))
			env.createPolicy(blockArgs{"all_users": 1000, "unmanaged_users": []string{entry}})
			env.DeleteRow(simulator.UsersTable, userID)
			env.UpdateRow(simulator.RulesTable, env.FindID(simulator.RulesTable, "a"), simulator.Row{"user": ""})
			env.assertEmptyPlan().assertSuccess(`The user "svc_reporting" can no longer be found`)
		})
	}
}

func TestPolicyResource_WriteFails_StopsOnlyItsEndpoint(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.createPolicy(blockArgs{"all_users": 1000})
	env.InjectFault(http.MethodPost, simulator.RulesTable, simulator.Always, func(exchange *simulator.Exchange) {
		if exchange.Body["table"] == "incident" {
			simulator.RespondStatus(http.StatusBadRequest)(exchange)
		} else {
			simulator.PassThrough(exchange)
		}
	})
	applied := resource.config
	resource.config = blockArgs{"endpoints": twoEndpoints, "all_users": 10, "users": blockArgs{"svc_monitoring": 5000}}
	env.apply().assertError(
		"Wrote 2 of 4 rules", incidentEndpoint+` failed at the rule for user "svc_monitoring"`, "400 Bad Request")
	env.assertLimits(incidentEndpoint, "All=1000")
	env.assertLimits(problemEndpoint, "All=10 User=5000")

	resource.config = applied
	env.apply().assertSuccess()
	env.assertLimits(problemEndpoint, "")
}

func TestPolicyResource_ReductionAndRateLimitedCounts_WaitsAndFails(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.createPolicy(blockArgs{"all_users": 1000})
	env.SimulateRequests("itil", "incident", 300)
	env.InjectFault("", simulator.CountsTable, 1, simulator.RespondRateLimited("rule", "1"))
	resource.config["all_users"] = 100
	env.plan().assertError("would throttle 1 user", "Waited for the instance")
}

func TestPolicyResource_TrafficDenied_FailsOnlyGatedReduction(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.createPolicy(blockArgs{"all_users": 1000})
	env.DenyAccess(simulator.CountsTable, simulator.GrantsTable)
	resource.config["all_users"] = 100
	env.plan().assertError("Unable to determine which users this policy would throttle", "403 Forbidden")
	env.providerConfig["plan_review"] = false
	env.plan().assertNoDiagnostics()
	env.providerConfig["plan_review"], resource.config["on_throttle"] = true, "warn"
	env.plan().assertSuccess("Plan review skipped")

	resource.config = newPolicyConfig(blockArgs{"all_users": 2000, "users": blockArgs{"itil": 3000}})
	env.assertMaxRequests(2, func() { env.plan().assertNoDiagnostics() })
	env.apply().assertSuccess("Unable to save the traffic")
	env.assertLimits(incidentEndpoint, "All=2000 User=3000")
}

func TestPolicyResource_PublicRoleAndUsersDenied_IdentifiesGuestBySysIDOrFails(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.createPolicy(blockArgs{"all_users": 1000})
	env.AddCount(env.ListManagedRules()[0].ID(), simulator.GuestID, env.clock.Now().Truncate(time.Hour), 150)
	resource.config["roles"] = blockArgs{"public": 100}
	env.plan().assertError().assertTableRow("guest", incidentEndpoint)
	env.DenyAccess(simulator.UsersTable)
	env.plan().assertError().assertTableRow(simulator.GuestID, incidentEndpoint)

	countID := env.ListRows(simulator.CountsTable, nil)[0].ID()
	env.UpdateRow(simulator.CountsTable, countID, simulator.Row{"user": env.UserID("svc_reporting")})
	env.plan().
		assertError("Unable to determine which users", "Identifying the user guest").
		assertNotContains("Use the sys_id")
}

func TestPolicyResource_ViolationsOutliveCounts_GateAndCallersUseThem(t *testing.T) {
	env := newProtocolEnvWithQuirks(t, simulator.Quirks{Retention: simulator.PurgeByAge, DeletesTrafficWithRule: true})
	env.clock.Set(time.Date(2030, time.January, 1, 8, 0, 0, 0, time.UTC))
	resource := env.createPolicy(blockArgs{"all_users": 1000})
	fixture.AssertEqual(t, "violations", env.SimulateRequests("itil", "incident", 1900), 900)
	env.clock.Advance(4 * 24 * time.Hour)
	env.SimulateRequests("itil", "incident", 80)
	resource.config["all_users"] = 500
	env.plan().assertError().assertTableRow("itil", incidentEndpoint, "1900 2030-01-01T08:00:00Z 1000 500")

	var model callersModel
	env.readDataSource(newCallersDataSource(), blockArgs{}, &model).assertNoDiagnostics()
	fixture.AssertEqual(t, "suggested_limit", model.Callers[0].SuggestedLimit.ValueInt64(), 2280)
	env.DenyAccess(simulator.ViolationsTable)
	env.plan().assertError("Unable to determine which users", simulator.ViolationsTable)
}

func TestPolicyResource_RuleChangedAfterPlan_WritesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		changeRule     func(env *protocolEnv, ruleID string)
		expectedPhrase string
	}{
		"added": {func(env *protocolEnv, _ string) {
			env.AddRule(simulator.Row{"name": "added later", "type": "User", "user": env.UserID("abel.tuter")})
		}, `"added later"`},
		"edited": {
			func(env *protocolEnv, id string) {
				env.UpdateRow(simulator.RulesTable, id, simulator.Row{"requests": "7"})
			},
			`user "itil"`,
		},
		"deleted": {
			func(env *protocolEnv, id string) { env.DeleteRow(simulator.RulesTable, id) },
			"which has been deleted",
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			resource := env.createPolicy(blockArgs{"all_users": 100, "users": blockArgs{"itil": 5}})
			resource.config["all_users"] = 200
			plan := env.plan().assertSuccess()
			test.changeRule(env, env.ListRows(simulator.RulesTable, simulator.Row{"type": "User"})[0].ID())
			env.assertNoRuleWrites(func() {
				env.applyPlan(plan).assertError("has changed since the plan", "Plan again", test.expectedPhrase)
			})
			env.apply().assertSuccess()
			env.assertLimits(incidentEndpoint, "All=200 User=5")
		})
	}
}

func TestPolicyResource_RuleAddedOnNewEndpointAfterPlan_WritesNothing(t *testing.T) {
	env := newProtocolEnv(t)
	env.addResource(policyType, newPolicyConfig(blockArgs{"all_users": 200}))
	plan := env.plan().assertSuccess()
	env.AddRule(simulator.Row{"name": "added later"})
	env.assertNoRuleWrites(func() { env.applyPlan(plan).assertError(`"added later"`) })
}

func TestPolicyResource_InactiveRuleOnNewEndpoint_SuggestsDeleteOrActivate(t *testing.T) {
	env := newProtocolEnv(t)
	env.AddRule(simulator.Row{"type": "User", "user": env.UserID("admin"), "active": "false"})
	env.addResource(policyType, newPolicyConfig(blockArgs{"all_users": 5}))
	env.plan().assertError(`user "admin"`, "limit 100, inactive", "Delete or activate it").
		assertNotContains("exactly the actual limits")
}
