package main

import (
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// endpointsPerUser is the number of limits in each user policy. All user policies share the same endpoints.
const endpointsPerUser = 5

func formatUserPolicies(policyCount, limit int) string {
	return fmt.Sprintf(`resource "servicenow_rate_limit_user_policy" "p" {
  count  = %d
  user   = "svc_${count.index}"
  limits = { for i in range(%d) : "GET /now/v2/table/u_table_${i}" => %d }
}
`, policyCount, endpointsPerUser, limit)
}

// benchmarkUserPolicies measures a first apply, an unchanged plan, and a reduction of every limit with a day of counts.
func benchmarkUserPolicies(sc *scenario) {
	policyCount := sc.ruleCount / endpointsPerUser
	for i := range policyCount {
		sc.instance.AddUser(fmt.Sprint("svc_", i))
	}
	for i := range endpointsPerUser {
		sc.instance.AddRow(simulator.TablesTable, simulator.Row{"name": fmt.Sprint("u_table_", i)})
	}
	title := fmt.Sprintf("%d user policies: ", policyCount)

	sc.writeFile(sc.providerModule, "main.tf", formatUserPolicies(policyCount, 200))
	lowerBound := time.Duration(sc.ruleCount) * sc.latency / maxConcurrentRequests
	sc.printRow(title+"first apply", sc.measureCommand(sc.providerModule, "apply", "-auto-approve"), lowerBound)

	sc.seedBaseline()
	repeats := planRepeats
	if sc.ruleCount > 1000 {
		repeats = 1
	}
	plan, baseline := sc.measureMedians(repeats, "plan", "-detailed-exitcode")
	sc.printRow(title+"unchanged plan", plan, baseline.elapsed)

	sc.seedCounts(24)
	sc.writeFile(sc.providerModule, "main.tf", formatUserPolicies(policyCount, 100))
	reduction := sc.measureCommand(sc.providerModule, "plan")
	sc.printRow(fmt.Sprintf("%sreduce every limit, with %d counts, plan", title, 24*sc.ruleCount), reduction, 0)
}
