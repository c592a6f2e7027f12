package main

import (
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func hoursAgo(hours int) time.Time {
	return time.Now().Truncate(time.Hour).Add(-time.Duration(hours) * time.Hour)
}

// seedDailyCounts adds 24 hourly count rows of at most peak requests for userID under ruleID.
func (sc *scenario) seedDailyCounts(ruleID, userID string, peak int) {
	for hour := range 24 {
		sc.instance.AddCount(ruleID, userID, hoursAgo(hour), peak-hour%7)
	}
}

// benchmarkCallers measures the callers data source with 100,000 count rows and 1,000,000 violations by 50 users.
func benchmarkCallers(sc *scenario) {
	const callerCount, throttledCount, violationCount = 4167, 50, 1_000_000
	sc.seedRules()
	rule := sc.instance.AddRule(simulator.Row{"name": "default", "requests": "500"})
	sc.instance.UpdateRow(
		simulator.RulesTable,
		rule,
		simulator.Row{"sys_updated_on": hoursAgo(48).UTC().Format(time.DateTime)},
	)
	for i := range callerCount {
		user := sc.instance.AddUser(fmt.Sprint("caller.", i))
		if i >= throttledCount {
			sc.seedDailyCounts(rule, user, 100)
			continue
		}
		sc.seedDailyCounts(rule, user, 512)
		for n := range violationCount / throttledCount {
			sc.instance.AddViolation(rule, user, hoursAgo(1+n%20))
		}
	}
	sc.writeFile(sc.providerModule, "main.tf", fmt.Sprintf(`data "servicenow_rate_limit_callers" "d" {
  lifecycle {
    postcondition {
      condition     = length(self.callers) == %d && self.callers[0].peak_demand == 1500
      error_message = "Unexpected caller count or peak_demand."
    }
  }
}`, callerCount))
	sc.printRow(
		"`rate_limit_callers`, 100,000 counts and 1,000,000 violations",
		sc.measureCommand(sc.providerModule, "plan"),
		0,
	)
}

// benchmarkCounts measures plans with 504,000 count rows on one endpoint, from 21,000 users who each have one of 100
// roles.
func benchmarkCounts(sc *scenario) {
	config := func(reducedCount int) string {
		return fmt.Sprintf(`resource "servicenow_rate_limit_rule" "r" {
  count             = %d
  name              = "role_${count.index}"
  endpoint          = "GET /now/v2/table/incident"
  requests_per_hour = count.index < %d ? 50 : 100
  apply_to          = "users_with_role"
  role              = "role_${count.index}"
}`, sc.ruleCount, reducedCount)
	}
	users := make([]string, 21_000)
	for i := range users {
		users[i] = sc.instance.AddUser(fmt.Sprint("caller.", i), fmt.Sprint("role_", i%sc.ruleCount))
	}
	sc.writeFile(sc.providerModule, "main.tf", config(0))
	sc.measureCommand(sc.providerModule, "apply", "-auto-approve")
	for i, user := range users {
		sc.seedDailyCounts(sc.instance.FindID(simulator.RulesTable, fmt.Sprint("role_", i%sc.ruleCount)), user, 40+i%60)
	}

	for _, reducedCount := range []int{5, 100} {
		sc.writeFile(sc.providerModule, "main.tf", config(reducedCount))
		sc.printRow(
			fmt.Sprintf("Reduce %d role rule resources, 504,000 counts: plan", reducedCount),
			sc.measureCommand(sc.providerModule, "plan"),
			0,
		)
	}
	sc.writeFile(sc.providerModule, stateFile, "")
	sc.writeFile(sc.providerModule, "main.tf", `data "servicenow_rate_limit_usage" "d" {}`)
	sc.compareWithNoLatency("`rate_limit_usage`, 504,000 counts", sc.measurePlan)
	sc.writeFile(sc.providerModule, "main.tf", `data "servicenow_rate_limit_counts" "d" {}`)
	sc.printRow("`rate_limit_counts`, 504,000 counts: rejected", sc.measureFailedPlan("More than 200000 rows"), 0)
}
