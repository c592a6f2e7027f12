package policy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// newUserConfig returns a user policy for user, with limits by endpoint.
func newUserConfig(user string, byEndpoint limits) *Config {
	parsed := map[ratelimit.Endpoint]int64{}
	for endpoint, limit := range byEndpoint {
		parsed[ratelimit.ParseStoredEndpoint(endpoint)] = limit
	}
	return NewUserConfig(user, parsed)
}

// planTogether plans each resource with its configuration in one process, and returns the last outcome that failed.
func planTogether(env *testEnv, resources []*testResource, configs []*Config) outcome {
	manager, result := env.newManager(), outcome{t: env.t}
	for i, resource := range resources {
		if plan := resource.planWith(manager, resource.state, configs[i]); plan.hasFailed() {
			result = plan.outcome
		}
	}
	return result
}

// forBothOrders calls check with the outcome of planning two changes in each order.
func forBothOrders(env *testEnv, a, b *testResource, configA, configB *Config, check func(outcome)) {
	check(planTogether(env, []*testResource{a, b}, []*Config{configA, configB}))
	check(planTogether(env, []*testResource{b, a}, []*Config{configB, configA}))
}

func TestUserPolicy_BesideEndpointPolicy_NeitherWritesTheOthersRules(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{MaxNameLength: 40, IgnoresClientSysID: true})
	platform := env.create(newConfig(limits{"*": 100}))
	env.InjectFault(http.MethodPost, rulesTable, 1, simulator.AfterCommit(simulator.DropConnection))
	config := newUserConfig("itil", limits{incidents: 5000, problems: 50})
	team := env.create(config)
	env.assertRules(incidents, "*=100 itil=5000")
	team.assertEmptyPlan(config)
	platform.assertEmptyPlan(newConfig(limits{"*": 100}))
	env.newResource().planImport(newConfig(limits{"*": 100})).apply().requireSuccess()

	platform.apply(nil).requireSuccess().assertNotContains("did not apply")
	env.assertRules(incidents, "itil=5000")
	env.addRule(problems, "admin", 5)
	team.apply(nil).requireSuccess().assertNotContains("did not apply")
	env.assertRules(incidents, "")
	env.assertRules(problems, "admin=5")
}

func TestUserPolicy_Handover_KeepsRuleAndCounts(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{MaxNameLength: 40})
	platform := env.create(newConfig(limits{"*": 10, "itil": 500}))
	env.SimulateRequests("itil", "incident", 400)
	id := env.findRule(incidents, "itil").ID()

	team := env.newResource()
	team.plan(newUserConfig("itil", limits{incidents: 600})).requireFailure("adopts only rules that match")
	forBothOrders(env, platform, team, newConfig(limits{"*": 500}), newUserConfig("itil", limits{incidents: 500}),
		func(o outcome) { o.requireFailure("would both write the rule") })
	team.apply(newUserConfig("itil", limits{incidents: 500})).requireSuccess("adopts 1 existing rule")
	platform.assertEmptyPlan(newConfig(limits{"*": 10, "itil": 500}))
	platform.plan(newConfig(limits{"*": 10, "itil": 600})).
		requireFailure("servicenow_rate_limit_user_policy", `user "itil"`)
	env.assertNoWrites(func() { platform.apply(newConfig(limits{"*": 10})).requireSuccess() })

	fixture.AssertEqual(t, "sys_id", env.findRule(incidents, "itil").ID(), id)
	fixture.AssertEqual(t, "count", env.ListRows(simulator.CountsTable, row{})[0]["request_count"], "400")
}

func TestUserPolicy_RuleRepointed_LosesMarker(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	platform := env.create(newConfig(limits{"*": 100}))
	env.create(newUserConfig("itil", limits{incidents: 5000}))
	env.UpdateRow(rulesTable, env.findRule(incidents, "itil").ID(), row{"user": env.UserID("admin")})
	platform.apply(newConfig(limits{"*": 100})).requireSuccess()
	env.assertRules(incidents, "*=100")
}

func TestUserPolicy_EndpointDropped_IsEvaluatedAgainstFallback(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, "*", 100)
	team := env.create(newUserConfig("itil", limits{incidents: 5000}))
	env.SimulateRequests("itil", "incident", 400)

	config := newUserConfig("itil", nil)
	team.plan(config).requireFailure("The user policy for itil on "+incidents+" would throttle", "accept_throttling "+
		"= 100")
	config.Accepted = limits{"itil": 100}
	team.apply(config).requireSuccess("will throttle 1 user")
	env.assertRules(incidents, "*=100")

	reduced := newUserConfig("itil", limits{incidents: 50})
	reduced.Accepted = config.Accepted
	team.plan(reduced).requireFailure("accept_throttling = 50")
}

func TestUserPolicy_UserChanged_ReleasesOldUsersRules(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	team := env.create(newUserConfig("itil", limits{incidents: 5000, problems: 50}))
	env.editRule(problems, "itil", 7)
	team.apply(newUserConfig("admin", limits{incidents: 5000, problems: 50})).requireSuccess("leaves 1 rule")
	env.assertRules(incidents, "admin=5000")
	env.assertRules(problems, "admin=50 itil=7")
}

func TestUserPolicy_NameReassigned_AcceptanceCoversPreviousUser(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, "*", 100)
	config := newUserConfig("itil", limits{incidents: 5000})
	team := env.create(config)
	env.SimulateRequests("itil", "incident", 400)
	env.renameUser("itil", "former")
	env.AddUser("itil")

	team.plan(config).requireFailure("would throttle 1 user", "accept_throttling = 100")
	accepted := newUserConfig("itil", limits{incidents: 5000})
	accepted.Accepted = limits{"itil": 100}
	team.apply(accepted).requireSuccess("will throttle 1 user")
	env.assertRules(incidents, "*=100 itil=5000")
}

func TestUserPolicy_EmergencyBlock_FailsPlan(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	team := env.create(newUserConfig("itil", limits{incidents: 5000}))
	env.editRule(incidents, "itil", 1)
	env.SimulateRequests("itil", "incident", 4)
	team.plan(newUserConfig("itil", limits{incidents: 5000})).requireFailure(blockError, `"`+incidents+`" = 1`)
}

func TestUserPolicy_TwoSafeChanges_FailIfTheyThrottleTogether(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	platform := env.create(newConfig(limits{"*": 5000}))
	team := env.create(newUserConfig("itil", limits{incidents: 5000}))
	env.SimulateRequests("itil", "incident", 400)
	reduced, dropped := newConfig(limits{"*": 100}), newUserConfig("itil", nil)
	platform.plan(reduced).requireSuccess()
	team.plan(dropped).requireSuccess()

	for _, config := range []*Config{dropped, nil} {
		forBothOrders(env, platform, team, reduced, config, func(o outcome) {
			o.requireFailure("together throttle 1 " +
				"user")
		})
	}
	forBothOrders(env, platform, team, newConfig(limits{"*": 400}), dropped, func(o outcome) { o.requireSuccess() })
	reduced.Accepted, dropped.Accepted = limits{"itil": 100}, limits{"itil": 100}
	forBothOrders(env, platform, team, reduced, dropped, func(o outcome) { o.requireSuccess() })
}

func TestUserPolicy_SameUserAndEndpoint_Conflict(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	config := newUserConfig("itil", limits{incidents: 5000})
	old, renamed := env.create(config), env.newResource()
	bySysID := newUserConfig(env.UserID("itil"), limits{incidents: 5000})

	forBothOrders(env, old, renamed, config, bySysID, func(o outcome) {
		o.requireFailure("two user policies both " +
			"manage")
	})
	forBothOrders(env, old, renamed, nil, config, func(o outcome) { o.requireFailure("one would delete the rule") })
	forBothOrders(env, old, renamed, config, newUserConfig("itil", limits{problems: 5}),
		func(o outcome) { o.requireSuccess() })
}

func TestImportUser_ImportsActiveSingleUserRules(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, "*", 1)
	env.addRule(incidents, "admin", 2)
	env.addRule(incidents, "itil", 30)
	env.UpdateRow(rulesTable, env.addRule(problems, "itil", 40), row{"active": "false"})

	manager, team, config := env.newManager(), env.newResource(), newUserConfig("itil", limits{incidents: 30})
	state, err := manager.ImportUser(t.Context(), " itil ")
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "limits", fmt.Sprint(state.UserLimits()), fmt.Sprint(config.UserLimits()))
	team.planWith(manager, &state, config).apply().requireSuccess()
	team.assertEmptyPlan(config)

	_, err = manager.ImportUser(t.Context(), "nobody")
	fixture.AssertEqual(t, "an unknown user is not found", ratelimit.IsNotFound(err), true)
}

func TestUserPolicy_Update_RereadsOnlyRulesThatApplyToItsUser(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, "*", 5000)
	env.addRule(incidents, "admin", 7)
	team := env.create(newUserConfig("itil", limits{incidents: 5000}))
	env.SimulateRequests("itil", "incident", 400)
	plan, manager := team.plan(newUserConfig("itil", nil)), env.newManager()
	_, _, err := manager.Store.ListVisibleRules(t.Context())
	fixture.RequireNoError(t, err)

	env.editRule(incidents, "*", 10)
	env.editRule(incidents, "admin", 8)
	plan.applyWith(manager).requireFailure("would throttle 1 user")
	cached, err := manager.Store.ListVisibleRulesByUser(t.Context(), env.UserID("admin"))
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "cached limit of another user", cached[0].Limit, 7)
}

func TestUserPolicy_ManyReductions_ShareOneReadOfTraffic(t *testing.T) {
	t.Parallel()
	const policyCount, hourCount = 240, 2
	env := newTestEnv(t, simulator.Quirks{})
	env.PageSize = 30 // the counts fill more pages than the first prefetch may read
	var states []State
	for i := range policyCount {
		user := ratelimit.Principal{Name: fmt.Sprint("svc_", i)}
		user.ID = env.AddUser(user.Name)
		rule := ratelimit.Rule{Endpoint: ratelimit.ParseStoredEndpoint(incidents), Limit: 200}
		rule.ID = env.addRule(incidents, user.Name, rule.Limit)
		for hour := range hourCount {
			env.AddCount(rule.ID, user.ID, env.clock.Now().Truncate(time.Hour).Add(-time.Duration(hour)*time.Hour), 50)
		}
		states = append(states, newUserState(user.Name, user, []ratelimit.Rule{rule}))
	}

	manager := env.newManager()
	captured := env.CaptureTraffic(func() {
		var plans errgroup.Group
		plans.SetLimit(10)
		for i, state := range states {
			plans.Go(func() error {
				result, err := manager.Plan(t.Context(),
					Change{State: &state, Config: newUserConfig(fmt.Sprint("svc_", i), limits{incidents: 100})})
				fixture.AssertEqual(t, "is a reduction", result.Verdict.IsReduction, true)
				return err
			})
		}
		fixture.RequireNoError(t, plans.Wait())
	})
	lastUserID := env.UserID(fmt.Sprint("svc_", policyCount-1))
	for _, request := range captured.Filter(http.MethodGet, simulator.CountsTable) {
		if strings.Contains(fmt.Sprint(request), lastUserID) {
			t.Errorf("the last policy read its own counts, expected it to use the shared read: %v", request)
		}
	}
}

func TestUserPolicy_DeletesRuleThatPolicyAdopts_Conflict(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	platform := env.create(newConfig(limits{"*": 10}))
	team := env.create(newUserConfig("itil", limits{incidents: 500}))
	for _, released := range []*Config{nil, newUserConfig("itil", limits{})} {
		forBothOrders(env, platform, team, newConfig(limits{"*": 10, "itil": 500}), released,
			func(o outcome) { o.requireFailure("would delete the rule", "that a policy adopts") })
	}
	forBothOrders(env, platform, team, newConfig(limits{"*": 10, "itil": 500}),
		newUserConfig("itil", limits{incidents: 500, problems: 500}), func(o outcome) { o.requireSuccess() })
}

func TestImportUser_EndpointNotConfigured_KeepsItsRule(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, "itil", 500)
	otherConfig := newUserConfig("itil", limits{problems: 700})
	other, manager := env.create(otherConfig), env.newManager()
	state, err := manager.ImportUser(t.Context(), "itil")
	fixture.RequireNoError(t, err)

	other.planWith(manager, other.state, otherConfig).requireSuccess()
	env.newResource().planWith(manager, &state, newUserConfig("itil", limits{incidents: 600})).apply().
		requireSuccess("leaves 1 rule that it did not apply")
	env.assertRules(incidents, "itil=600")
	env.assertRules(problems, "itil=700")
}

func TestUserPolicy_BlockedBySecondRule_PolicySuggestsUserPolicy(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	platform := env.create(newConfig(limits{"*": 10}))
	team := env.create(newUserConfig("itil", limits{incidents: 500}))
	env.addRule(incidents, "itil", 1)
	env.SimulateRequests("itil", "incident", 4)

	platform.plan(newConfig(limits{"*": 10})).
		requireFailure(blockError, "servicenow_rate_limit_user_policy", "-target").
		assertNotContains("overrides")
	team.apply(newUserConfig("itil", limits{incidents: 1})).requireSuccess()
	platform.assertEmptyPlan(newConfig(limits{"*": 10}))
	env.assertRules(incidents, "*=10 itil=1")
}
