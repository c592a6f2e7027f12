package policy

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const serviceUser = "svc_reporting"

// recordHistory records the instance's traffic into env.history.
func (env *testEnv) recordHistory() {
	env.t.Helper()
	if env.history == nil {
		env.history = usage.NewHistory("host")
	}
	if _, err := env.newManager().Traffic.Record(env.t.Context(), env.history, 100*usage.Day); err != nil {
		env.t.Fatalf("Record() error = %v", err)
	}
}

// recordDaily records the history at timeOfDay on each of the next dayCount UTC days. Each day has a count at 00:00.
func (env *testEnv) recordDaily(dayCount int, timeOfDay time.Duration) {
	env.t.Helper()
	for range dayCount {
		midnight := env.clock.Now().Truncate(usage.Day).Add(usage.Day)
		env.clock.Advance(midnight.Add(timeOfDay).Sub(env.clock.Now()))
		env.AddCount(env.findRule(incidents, "*").ID(), env.UserID("itil"), midnight, 1)
		env.recordHistory()
	}
}

// addCountHoursAgo adds a count for userID under audience's rule on incidents, and returns the start of its hour.
func (env *testEnv) addCountHoursAgo(audience, userID string, hoursAgo, requests int) time.Time {
	env.t.Helper()
	hour := env.clock.Now().Truncate(time.Hour).Add(-time.Duration(hoursAgo) * time.Hour)
	env.AddCount(env.findRule(incidents, audience).ID(), userID, hour, requests)
	return hour
}

func newEvidenceConfig(entries limits, minEvidenceDays int64, accepted limits) *Config {
	config := newConfig(entries)
	config.MinEvidenceDays, config.Accepted = minEvidenceDays, accepted
	return config
}

func TestGate_RevertToLimitThatRejectedUser_Fails(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100, serviceUser: 500}))
	env.clock.Advance(5 * time.Hour)
	hour := env.addCountHoursAgo(serviceUser, env.UserID(serviceUser), 3, 500)
	ruleID := env.findRule(incidents, serviceUser).ID()
	for range 400 {
		env.AddViolation(ruleID, env.UserID(serviceUser), hour.Add(30*time.Minute))
	}
	env.editRule(incidents, serviceUser, 5000)

	resource.apply(newConfig(limits{"*": 200, serviceUser: 500})).requireFailure("would throttle 1 user", "501")
	env.assertLimit(incidents, serviceUser, 5000)
}

func TestGate_InactiveUser_PassesWithWarning(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 100, serviceUser: 5000}))
	env.addCountHoursAgo(serviceUser, env.UserID(serviceUser), 1, 4000)
	reduction := newConfig(limits{"*": 100})
	resource.plan(reduction).requireFailure("would throttle 1 user")

	env.UpdateRow(simulator.UsersTable, env.UserID(serviceUser), row{"active": "false"})
	for name, fault := range map[string]simulator.Fault{
		"denied": simulator.RespondStatus(http.StatusForbidden),
		"failed": simulator.RespondStatus(http.StatusBadRequest),
	} {
		t.Run("lookup "+name, func(*testing.T) {
			env.InjectFault(http.MethodGet, simulator.UsersTable, simulator.Always, fault)
			defer env.ClearFaults()
			resource.plan(reduction).requireFailure("would throttle 1 user")
		})
	}

	resource.plan(reduction).requireSuccess("1 inactive or deleted user", serviceUser+": peak 4000")
	resource.apply(reduction).requireSuccess()
	fixture.AssertEqual(t, "rules", len(env.ListRows(rulesTable, row{"rest_api_resource": incidents})), 1)
}

func TestGate_UserNotFound_ThrottledOnlyWithRecentTraffic(t *testing.T) {
	const userID = "0123456789abcdef0123456789abcdef"
	for name, test := range map[string]struct {
		hoursAgo                          int
		isActiveElsewhere, expectsFailure bool
	}{
		"count within 24 hours":            {24, false, true},
		"older count":                      {25, false, false},
		"recent count on another endpoint": {25, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Quirks{})
			resource := env.create(newConfig(limits{"*": 5000}))
			env.addCountHoursAgo("*", userID, test.hoursAgo, 4000)
			if test.isActiveElsewhere {
				env.AddCount(env.addRule(problems, "*", 100), userID, env.clock.Now().Truncate(time.Hour), 1)
			}
			if plan := resource.plan(newConfig(limits{"*": 100})); test.expectsFailure {
				plan.requireFailure("would throttle 1 user", userID)
			} else {
				plan.requireSuccess("1 inactive or deleted user", userID+": peak 4000")
			}
		})
	}
}

func TestGate_CountWithoutUser_SuggestsValidAcceptance(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 5000}))
	env.addCountHoursAgo("*", "", 1, 4000)
	resource.plan(newConfig(limits{"*": 100})).requireFailure("(no user)", `accept_throttling = { "*" = 100 }`)
	resource.plan(newEvidenceConfig(limits{"*": 100}, 0, limits{"*": 100})).requireSuccess("will throttle 1 user")

	env.clock.Advance(usage.Day + time.Hour)
	resource.plan(newConfig(limits{"*": 100})).requireSuccess("(no user): peak 4000")
}

func TestGate_DailyGapInHistory_NamesUnobservedHours(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{Retention: simulator.PurgeAtMidnight})
	resource := env.create(newConfig(limits{"*": 5000}))
	env.recordDaily(10, 20*time.Hour+50*time.Minute)

	const unobserved = "Never observed on " + incidents + ": 21:00 to 00:00 UTC"
	resource.plan(newEvidenceConfig(limits{"*": 100}, 7, nil)).
		requireFailure("insufficient evidence", "7 of the last 14 days", "21:00 to 00:00 UTC, observed on as few as 0")
	resource.plan(newConfig(limits{"*": 100})).requireSuccess("210 hours (8 days) observed", unobserved)

	env.recordDaily(6, 23*time.Hour+50*time.Minute)
	resource.plan(newEvidenceConfig(limits{"*": 100}, 7, nil)).requireFailure("observed on as few as 6 days")
	env.recordDaily(1, 23*time.Hour+50*time.Minute)
	resource.plan(newEvidenceConfig(limits{"*": 100}, 7, nil)).requireSuccess().assertNotContains("Never observed")
}

func TestGate_RecorderStopped_FailsUnacceptedReduction(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{Retention: simulator.PurgeAtMidnight})
	resource := env.create(newConfig(limits{"*": 5000}))
	env.recordDaily(4, 23*time.Hour+50*time.Minute)
	reduction := newEvidenceConfig(limits{"*": 100}, 3, nil)

	env.clock.Advance(71 * time.Hour)
	resource.plan(reduction).requireSuccess("last recorded over a day ago")
	env.clock.Advance(2 * time.Hour)
	resource.plan(newConfig(limits{"*": 100})).requireFailure("history is out of date", "73 hours", "Run the recorder")

	env.clock.Advance(60 * usage.Day)
	warnOnly := newConfig(limits{"*": 100})
	warnOnly.WarnOnly = true
	resource.plan(warnOnly).requireSuccess("history is out of date")
	resource.plan(newConfig(limits{"*": 9000})).requireSuccess().assertNotContains("out of date")
	resource.plan(newEvidenceConfig(limits{"*": 5000, serviceUser: 1}, 3, limits{serviceUser: 1})).
		requireSuccess().assertNotContains("out of date", "insufficient evidence")
	resource.plan(newEvidenceConfig(limits{"*": 4999, serviceUser: 1}, 3, limits{serviceUser: 1})).
		requireFailure("out of date", "insufficient evidence")

	// One new recording makes the history current, but the old days do not meet min_evidence_days.
	env.recordDaily(1, 23*time.Hour+50*time.Minute)
	resource.plan(reduction).requireFailure("every hour of the day, observed on as few as 1 day").
		assertNotContains("out of date")
}

func TestGate_UnreadableTraffic_AcceptedReductionIsApplied(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 5000}))
	env.DenyAccess(simulator.CountsTable)
	entries := limits{"*": 5000, serviceUser: 1}
	resource.plan(newConfig(entries)).requireFailure("Unable to determine which users")
	accepted := newEvidenceConfig(entries, 0, limits{serviceUser: 1})
	resource.plan(accepted).requireSuccess("skipped the check for throttled users")
	resource.apply(accepted).requireSuccess()
	env.assertLimit(incidents, serviceUser, 1)
}

func TestGate_CountsUnderDeletedRule_WarnsByUser(t *testing.T) {
	for name, test := range map[string]struct {
		applied, planned  limits
		isAggregateDenied bool
	}{
		"all users":            {applied: limits{"*": 5000}, planned: limits{"*": 300}},
		"one user":             {applied: limits{"*": 5000}, planned: limits{"*": 5000, serviceUser: 300}},
		"no rule left":         {planned: limits{"*": 300}},
		"Aggregate API denied": {limits{"*": 5000}, limits{"*": 300}, true},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Quirks{})
			resource := env.newResource()
			if test.applied != nil {
				resource = env.create(newConfig(test.applied))
			}
			for user, requests := range map[string]int{serviceUser: 4000, "itil": 300} {
				ruleID := env.addRule(incidents, user, 9000)
				env.addCountHoursAgo(user, env.UserID(user), 1, requests)
				env.DeleteRow(rulesTable, ruleID)
			}
			if test.isAggregateDenied {
				env.DenyAccess(simulator.AggregateAPI)
			}
			resource.plan(newConfig(test.planned)).
				requireSuccess(
					"may throttle 1 user with counts under a deleted rule",
					fmt.Sprintf("%s: peak 4000 at 2030-03-04T11:00:00Z, limit 300 on %s", serviceUser, incidents),
				).
				assertNotContains("itil: peak")
			resource.plan(newConfig(limits{"*": 4000})).requireSuccess().assertNotContains("deleted rule")
		})
	}
}

func TestGate_CountsUnderDeletedRuleOfUnreadUser_WarnsByUser(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 300, "itil": 5000}))
	ruleID := env.addRule(incidents, serviceUser, 9000)
	env.addCountHoursAgo(serviceUser, env.UserID(serviceUser), 1, 4000)
	env.DeleteRow(rulesTable, ruleID)

	config := newConfig(limits{"*": 300, "itil": 400}, incidents, problems)
	resource.plan(config).
		requireSuccess("may throttle 1 user with counts under a deleted rule", serviceUser+": peak 4000")
}

func TestGate_CountsUnderDeletedRuleInHistory_FailsOnEndpointWithoutRules(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	ruleID := env.addRule(incidents, "*", 5000)
	env.recordHistory()
	env.SimulateRequests(serviceUser, "incident", 80)
	env.DeleteRow(rulesTable, ruleID)

	env.newResource().plan(newConfig(limits{"*": 50})).requireFailure("would throttle 1 user", serviceUser)
}

func TestGate_NameInHistoryReassigned_AcceptsByCurrentName(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 5000}))
	env.SimulateRequests(serviceUser, "incident", 80)
	env.recordHistory()
	env.ClearCounts()
	env.UpdateRow(simulator.UsersTable, env.UserID(serviceUser), row{"user_name": "svc_renamed"})
	env.AddUser(serviceUser)

	for range 2 { // the current name comes first from a lookup, and then from a count on another endpoint
		entries := limits{"*": 5000, env.UserID("svc_renamed"): 50}
		resource.plan(newEvidenceConfig(entries, 0, limits{serviceUser: 50})).requireFailure("svc_renamed = 50")
		resource.plan(newEvidenceConfig(entries, 0, limits{"svc_renamed": 50})).requireSuccess()
		env.AddCount(
			env.addRule(problems, "svc_renamed", 9),
			env.UserID("svc_renamed"),
			env.clock.Now().Truncate(time.Hour),
			1,
		)
	}
}

func TestGate_UnreadableTrafficAndStricterNamedAcceptance_WildcardDoesNotExempt(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 5000}))
	env.DenyAccess(simulator.CountsTable)

	resource.plan(newEvidenceConfig(limits{"*": 50}, 0, limits{"*": 1, serviceUser: 100})).
		requireFailure("Unable to determine which users")
	resource.plan(newEvidenceConfig(limits{"*": 50}, 0, limits{"*": 1, serviceUser: 50})).requireSuccess()
}
