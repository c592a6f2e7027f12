package policy

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func formatChanges(changes []reconcile.LimitChange) string {
	formatLimit := func(limit *int64) string {
		if limit == nil {
			return "none"
		}
		return fmt.Sprint(*limit)
	}
	var lines []string
	for _, c := range changes {
		lines = append(lines, fmt.Sprintf("%s %s %s>%s %t",
			path.Base(c.Endpoint), c.Audience, formatLimit(c.OldLimit), formatLimit(c.NewLimit), c.IsDrift))
	}
	return strings.Join(lines, ", ")
}

func TestRead_EffectiveLimits_HasOwnedActiveRulesByConfiguredKey(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	for _, name := range []string{"svc", "extra", "other_team"} {
		env.AddUser(name)
	}
	config := newConfig(limits{"*": 100, "role:itil": 200, "SVC": 500, env.UserID("admin"): 7})
	config.Unmanaged = []string{"other_*"}
	resource := env.create(config)
	fixture.AssertEqual(t, "refreshed limits",
		fmt.Sprint(resource.plan(config).change.State.EffectiveLimits), fmt.Sprint(resource.state.EffectiveLimits))

	env.addRule(incidents, "extra", 9)
	env.addRule(incidents, "other_team", 9)
	env.addRule(incidents, "svc", 50)
	env.UpdateRow(rulesTable, env.findRule(incidents, "role:itil").ID(), row{"active": "false"})
	env.UpdateRow(simulator.UsersTable, env.UserID("svc"), row{"user_name": "renamed"})
	expected := limits{
		incidents + " all_users": 100, incidents + " user:SVC": 50, incidents + " user:extra": 9,
		incidents + " user:" + env.UserID("admin"): 7,
	}
	fixture.AssertEqual(t, "refreshed limits",
		fmt.Sprint(resource.plan(config).change.State.EffectiveLimits), fmt.Sprint(expected))
}

func TestPlan_Changes_ListEveryLimitAndMarkDrift(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100, "itil": 500}, incidents, problems))
	env.addRule(problems, "admin", 50)
	config := newConfig(limits{"*": 100, "itil": 500}, incidents, problems)
	config.Overrides = []Limits{newLimits(limits{"itil": 5000, "svc_new": 300}, problems)}

	plan := resource.plan(config).requireSuccess()
	fixture.AssertEqual(t, "changes", formatChanges(plan.verdict.Changes),
		"problem user:admin 50>none true, problem user:itil 500>5000 false, problem user:svc_new none>300 false")
}

func TestPlan_Diagnostic_NamesEndpointThatChanges(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100}, incidents, problems))
	env.SimulateRequests("itil", "problem", 80)
	config := newConfig(limits{"*": 100}, incidents, problems)
	config.Overrides = []Limits{newLimits(limits{"*": 50}, problems)}
	resource.plan(config).requireFailure("The policy for " + problems + " would throttle")
}

func TestPlan_OverrideShadowsChangedLimit_Warns(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	newShadowed := func(limit, override int64) *Config {
		config := newConfig(limits{"itil": limit}, incidents, problems)
		config.Overrides = []Limits{newLimits(limits{"itil": override}, problems)}
		return config
	}
	resource := env.create(newShadowed(100, 4900))
	resource.plan(newShadowed(200, 4900)).requireSuccess(`user "itil" on ` + problems + " stays at 4900, not 200")
	resource.plan(newShadowed(200, 5000)).requireSuccess().assertNotContains("shadows")
	resource.plan(newShadowed(4900, 4900)).requireSuccess().assertNotContains("shadows")
}

func TestPlan_ReductionWithoutObservedHour_IsNotEvaluated(t *testing.T) {
	t.Parallel()
	verdict := newTestEnv(t, simulator.Quirks{}).newResource().plan(newConfig(limits{"*": 10})).requireSuccess().verdict
	fixture.AssertEqual(t, "outcome", verdict.Outcome, review.NotEvaluated)
	fixture.AssertEqual(t, "unobserved endpoints", fmt.Sprint(verdict.UnobservedEndpoints), "["+incidents+"]")
}
