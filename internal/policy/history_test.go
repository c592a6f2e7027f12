package policy

import (
	"fmt"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// excludeToday replaces the history's exclusions with one for serviceUser on the current day, and records the history.
func (env *testEnv) excludeToday() {
	env.t.Helper()
	env.recordHistory()
	today, user := usage.DateOf(env.clock.Now()), ratelimit.Principal{ID: env.UserID(serviceUser), Name: serviceUser}
	env.history.Exclusions = usage.Exclusions{{User: user, From: today, To: today}}
}

func TestGate_Exclusion_IgnoresOnlyThatDayInEverySource(t *testing.T) {
	const evidence = serviceUser + ", from 2030-03-05 to 2030-03-05"
	for name, storeTraffic := range map[string]func(*testEnv, *testResource){
		"counts": func(*testEnv, *testResource) {},
		"history": func(env *testEnv, _ *testResource) {
			env.recordHistory()
			env.clock.Advance(2 * usage.Day)
		},
		"erased demand": func(_ *testEnv, resource *testResource) {
			resource.apply(newConfig(limits{"*": 60_000})).requireSuccess()
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Quirks{Retention: simulator.PurgeByAge})
			resource := env.create(newConfig(limits{"*": 50_000}))
			env.clock.Advance(6 * time.Hour)
			env.addCountHoursAgo("*", env.UserID(serviceUser), 0, 610)
			env.clock.Advance(12 * time.Hour)
			env.excludeToday()
			env.addCountHoursAgo("*", env.UserID(serviceUser), 0, 42_000)
			storeTraffic(env, resource)

			resource.plan(newConfig(limits{"*": 700})).requireSuccess(evidence, "610").assertNotContains("compacted")
			resource.plan(newConfig(limits{"*": 600})).requireFailure(evidence, "610")
			env.history.Exclusions = nil
			resource.plan(newConfig(limits{"*": 700})).requireFailure("42000").assertNotContains("exclusions")
		})
	}
}

func TestGate_ExclusionOfCompactedDay_ReportsMissingEvidence(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{Retention: simulator.PurgeByAge})
	resource := env.create(newConfig(limits{"*": 50_000}))
	for _, requests := range []int{610, 42_000} {
		env.clock.Advance(2 * usage.Day)
		env.addCountHoursAgo("*", env.UserID(serviceUser), 0, requests)
		env.recordHistory()
	}
	env.history.Demand.Compact(0, nil)
	env.excludeToday()
	resource.plan(newConfig(limits{"*": 700})).requireSuccess("demand before the exclusion may be missing")
}

func TestGate_ExcludedUserIsBlocked_KeepsEmergencyBlock(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	config := newConfig(limits{"*": 5000})
	resource := env.create(config)
	env.addRule(incidents, serviceUser, 1)
	env.SimulateRequests(serviceUser, "incident", 20)
	env.excludeToday()
	resource.apply(config).requireFailure("emergency block")
	env.assertLimit(incidents, serviceUser, 1)
}

func TestGate_TrafficUnderDroppedEntry_FailsAfterErasedDemandExpires(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{Retention: simulator.PurgeByAge})
	resource := env.create(newConfig(limits{"*": 5000, serviceUser: 5000}))
	env.recordHistory()
	env.addCountHoursAgo(serviceUser, env.UserID(serviceUser), 0, 4500)
	resource.apply(newConfig(limits{"*": 5000})).requireSuccess()
	env.recordHistory()
	env.clock.Advance(15 * usage.Day)
	env.recordHistory()
	resource.plan(newConfig(limits{"*": 300})).requireFailure("would throttle 1 user", "4500")
}

func TestGate_ManyThrottledUsersInHistory_ReportsAllWithBoundedLookups(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 5000}, incidents, problems))
	env.recordHistory()
	for i := range 12_000 {
		user := ratelimit.Principal{ID: fmt.Sprintf("%032x", i)}
		env.history.Demand.Add(incidents, usage.Peak{User: user, Hour: env.clock.Now(), Requests: 4000})
		env.history.Demand.Add(problems, usage.Peak{User: user, Hour: env.clock.Now(), Requests: 4000 + int64(i)})
	}
	requests := env.CaptureTraffic(func() {
		resource.plan(newConfig(limits{"*": 300}, incidents, problems)).
			requireFailure("would throttle 12000 users", "15999", `accept_throttling = { "*" = 300 }`)
	}).Filter("", simulator.UsersTable)
	if len(requests) > 30 {
		t.Errorf("requests to sys_user = %d, expected at most 30", len(requests))
	}
}
