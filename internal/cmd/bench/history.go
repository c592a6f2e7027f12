package main

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const historyDays = 100

// newHistoryUser returns the user of a generated history at index, with a random but repeatable sys_id.
func newHistoryUser(index int) ratelimit.Principal {
	name := fmt.Sprint("caller.", index)
	return ratelimit.Principal{ID: fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:32], Name: name}
}

// generateHistory returns an encoded history with a random peak on each day for each of callerCount callers, which are
// spread evenly over endpointCount endpoints.
func generateHistory(callerCount, endpointCount int) (string, error) {
	random := rand.New(rand.NewPCG(1, 1))
	recorded := usage.NewHistory("127.0.0.1")
	recorded.RecordedAt = hoursAgo(0)
	observed := usage.Periods{{From: hoursAgo(24 * historyDays).Unix(), To: hoursAgo(0).Unix()}}
	firstDay := usage.DateOf(recorded.RecordedAt) - historyDays
	for i := range callerCount / endpointCount {
		user := newHistoryUser(i)
		baseRequests := 2 + random.Int64N(2000)
		for table := range endpointCount {
			days := make([]usage.DailyEntry, historyDays)
			for day := range days {
				hour := (firstDay + usage.Date(day)).Start().Unix() + 3600*random.Int64N(24)
				requests := baseRequests + random.Int64N(baseRequests)
				days[day] = usage.DailyEntry{Hour: hour, Requests: requests, Limit: 5000, HasLimit: true}
			}
			demand := usage.UserDemand{User: user, Days: days, FirstSeen: days[0].Hour, LastSeen: hoursAgo(0).Unix()}
			if callerCount >= usage.MaxDailyEntries { // every caller ends up compacted, so save the memory
				demand = demand.Compact(nil)
			}
			endpoint := fmt.Sprint("GET /now/v2/table/u_table_", table)
			recorded.Observed[usage.ObservationKey{Endpoint: endpoint}] = observed
			recorded.Demand.Put(endpoint, demand)
		}
	}
	recorded.Demand.Compact(usage.MaxDailyEntries, nil)
	return history.Encode(recorded)
}

// newHistoryBenchmark returns a benchmark that compares plans with and without a history of callerCount callers on
// endpointCount endpoints. The policy has 5 of those endpoints. If hasLiveCounts is set, each user also exists and has
// a count on the instance, so that the reduction looks up the same users with and without the history.
func newHistoryBenchmark(callerCount, endpointCount int, hasLiveCounts bool) func(*scenario) {
	return func(sc *scenario) {
		fixture := policyFixture{policyCount: 1, endpointCount: 5, roleCount: 9, userCount: 190}
		fixture.seedPolicies(sc)
		ruleID := sc.instance.FindID(simulator.RulesTable, "u_table_0")
		for i := 0; hasLiveCounts && i < callerCount/endpointCount; i++ {
			user := newHistoryUser(i)
			sc.instance.AddRow(
				simulator.UsersTable,
				simulator.Row{"sys_id": user.ID, "user_name": user.Name, "active": "true"},
			)
			sc.instance.AddCount(ruleID, user.ID, hoursAgo(0), 60)
		}
		text, err := generateHistory(callerCount, endpointCount)
		if sc.err == nil {
			sc.err = err
		}
		sc.writeFile(sc.providerModule, "history.txt", text)
		compare := func(title string, runWith, runWithout func() measurement) {
			const providerBlock = `provider "servicenow" { history = file("history.txt") }`
			var withHistory, withoutHistory []measurement
			for range trafficRepeats {
				sc.writeFile(sc.providerModule, "provider.tf", "")
				withoutHistory = append(withoutHistory, runWithout())
				sc.writeFile(sc.providerModule, "provider.tf", providerBlock)
				withHistory = append(withHistory, runWith())
			}
			title = fmt.Sprintf("History of %d callers, %.1f MB: %s", callerCount, float64(len(text))/1e6, title)
			sc.printRow(title, selectMedian(withHistory), selectMedian(withoutHistory).elapsed)
		}
		compare("unchanged plan", sc.measurePlan, sc.measurePlan)
		sc.writeFile(sc.providerModule, "main.tf", fixture.formatConfig(50))
		failedPlan := func() measurement { return sc.measureFailedPlan("would throttle") }
		baseline := sc.measurePlan
		if hasLiveCounts {
			baseline = failedPlan
		}
		compare(fmt.Sprintf("a reduction on 5 of %d endpoints", endpointCount), failedPlan, baseline)
	}
}

// benchmarkRecording measures the first and a later recording of 120,000 count rows and 14 days of violations by 50
// users.
func benchmarkRecording(sc *scenario) {
	const callerCount, throttledCount, violationCount = 5000, 50, 1_000_000
	sc.seedRules()
	rule := sc.instance.AddRule(simulator.Row{"name": "default", "requests": "500"})
	for i := range callerCount {
		user := sc.instance.AddUser(fmt.Sprint("caller.", i))
		sc.seedDailyCounts(rule, user, 100)
		for n := 0; i < throttledCount && n < violationCount/throttledCount; n++ {
			sc.instance.AddViolation(rule, user, hoursAgo(n%(14*24)))
		}
	}
	sc.writeFile(sc.providerModule, "main.tf", `resource "servicenow_rate_limit_history" "all" {}`)
	for _, title := range []string{
		"First recording of 120,000 counts and 1,000,000 violations",
		"Hourly recording of 120,000 counts, 1,000,000 violations already recorded",
	} {
		sc.printRow(title, sc.measureCommand(sc.providerModule, "apply", "-auto-approve"), 0)
	}
}
