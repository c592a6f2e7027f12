package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestGate_RevertingDriftThrottlesUser_Fails(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100}))
	env.AddRule(row{"name": "incident fix", "type": "User", "user": env.UserID("itil"), "requests": "9000"})
	env.addCountHoursAgo("itil", env.UserID("itil"), 0, 4000)
	resource.plan(newConfig(limits{"*": 100})).requireFailure("outside the policy", `"incident fix"`, `"admin"`).
		assertTableRow("itil " + incidents + " 4000 " + currentHour + " 9000 100")
	env.assertNoWrites(func() { resource.apply(newConfig(limits{"*": 100, "itil": 9000})).requireSuccess() })
}

func TestGate_Destroy_WarnsOfUsersWithNoLimit(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000}))
	env.seedCounts("itil", 300)
	resource.apply(nil).requireSuccess("leaves 1 user with no limit", "itil: peak 300")
}

func TestGate_ExemptionBelowRoleLimit_ReadsTrafficOnlyForRoleHolder(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100, "role:itil": 100000}))
	env.DenyAccess(simulator.CountsTable)
	resource.plan(newConfig(limits{"*": 100, "role:itil": 100000, "svc_monitoring": 5000})).assertNoFindings()
	resource.plan(newConfig(limits{"*": 100, "role:itil": 100000, "itil": 5000})).
		requireFailure("Unable to determine which users")
}

func TestGate_UpdateWithNoLimitChange_RunsDuringApply(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	entries := limits{"*": 1000, "itil": 50}
	plan := env.create(newConfig(entries).withAccepted(limits{"itil": 50})).plan(newConfig(entries))
	plan.requireSuccess()
	env.DeleteRow(rulesTable, env.findRule(incidents, "itil").ID())
	env.seedCounts("itil", 800)
	env.assertNoWrites(func() { plan.apply().requireFailure("would throttle 1 user") })
}

func TestGate_ActualRuleMayBeUnenforced_IncreaseIsTreatedAsReduction(t *testing.T) {
	t.Parallel()
	for name, columns := range map[string]row{
		"non-canonical endpoint": {"table": "Incident", "requests": "10"},
		"limit of zero":          {"requests": "0"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Quirks{})
			resource := env.create(newConfig(limits{"*": 1000}))
			env.seedCounts("itil", 300)
			columns["type"], columns["user"] = "User", env.UserID("itil")
			ruleID := env.AddRule(columns)
			resource.plan(newConfig(limits{"*": 1000, "itil": 100})).
				requireFailure("would throttle 1 user", "two kinds of rule are not enforced", ruleID)
			resource.apply(newConfig(limits{"*": 1000, "itil": 300})).requireSuccess()
			env.assertRules(incidents, "*=1000 itil=300")
		})
	}
}

func TestGate_UserNameWithSpaces_IsAcceptedBySysID(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000}))
	userID := env.AddUser(" padded ")
	env.seedCounts(" padded ", 300)
	resource.plan(newConfig(limits{"*": 100})).requireFailure("accept_throttling = { ", userID)
	resource.plan(newConfig(limits{"*": 100}).withAccepted(limits{userID: 100})).
		requireSuccess("will throttle 1 user")
}

func TestGate_AppliedAcceptance_DoesNotCoverLaterReduction(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	accepted := limits{"itil": 1}
	resource := env.create(newConfig(limits{"*": 5000}).withAccepted(accepted))
	env.seedCounts("itil", 800)
	resource.plan(newConfig(limits{"*": 100}).withAccepted(accepted)).
		requireFailure("accept_throttling = { itil = 100 }")
	resource.plan(newConfig(limits{"*": 6000}).withAccepted(accepted)).
		requireSuccess("has obsolete acceptances", "itil = 1")
}

func TestGate_ThousandsOfThrottledUsers_ErrorIsBoundedAndSuggestsWildcard(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000}))
	ruleID, hour := env.findRule(incidents, "*").ID(), env.clock.Now().Truncate(time.Hour)
	for i := range 3000 {
		env.AddCount(ruleID, env.AddUser(fmt.Sprintf("integration.%028d", i)), hour, 500)
	}
	failure := resource.plan(newConfig(limits{"*": 100})).
		requireFailure("would throttle 3000 users", `accept_throttling = { "*" = 100 }`)
	if size := len(failure.String()); size >= 25_000 {
		t.Errorf("size of the diagnostics = %d bytes, expected fewer than 25000", size)
	}
	resource.apply(newConfig(limits{"*": 100}).withAccepted(limits{"*": 100})).
		requireSuccess("will throttle 3000 users")
}

func TestGate_AcceptedUserFallsBackToAllUsersLimit_RequiresNoEvidence(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(
		newEvidenceConfig(limits{"*": 1000, "role:itil": 10, serviceUser: 5000}, 7, nil).withWarnOnly(),
	)
	env.SimulateRequests(serviceUser, "incident", 4000)
	entries := limits{"*": 1000, "role:itil": 10}
	resource.plan(newEvidenceConfig(entries, 7, nil)).requireFailure("accept_throttling = { svc_reporting = 1000 }")
	resource.plan(newEvidenceConfig(entries, 7, limits{serviceUser: 1000})).
		requireSuccess().assertNotContains("insufficient evidence")
}

func TestGate_OverrideMovesToAnotherEndpoint_UsesMergedLimits(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	newOverrideConfig := func(endpoint string) *Config {
		return newConfig(limits{"*": 1000}, incidents, problems).withOverride(endpoint, limits{"*": 100})
	}
	resource := env.create(newOverrideConfig(problems))
	env.seedCounts("admin", 800)
	resource.plan(newOverrideConfig(incidents)).requireFailure().assertTableRow("admin " + incidents + " 800")
}
