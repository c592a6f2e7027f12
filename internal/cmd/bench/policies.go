package main

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// maxConcurrentRequests is the provider's default for max_concurrent_requests.
const maxConcurrentRequests = 10

// maxPlanSlowdown is the factor by which an unchanged plan of 1,000 rules may exceed its referencePlanRatios entry.
const maxPlanSlowdown = 1.25

// referencePlanRatios holds, by fixture name, the time of an unchanged plan of 1,000 rules without effective_limits, as
// a ratio to the baseline. They were measured on 2 cores with the default latency.
var referencePlanRatios = map[string]float64{"users": 0.44, "endpoints": 0.48, "roles": 0.45, "scattered": 0.59}

// policyFixture describes a set of equally sized policies. Each has an all-users limit as well as role and user limits.
type policyFixture struct {
	name, title                                      string
	policyCount, endpointCount, roleCount, userCount int
	// hasDisjointUsers selects different users for each policy, with long names that have no common prefix.
	hasDisjointUsers bool
}

func listPolicyFixtures(ruleCount int) []policyFixture {
	// Terraform's time is quadratic in a set's size, so 2,500 endpoints are split over ten policies.
	endpointCount := min(ruleCount/5, 5)
	fixtures := []policyFixture{
		{
			name:          "users",
			title:         "Many users",
			policyCount:   1,
			endpointCount: endpointCount,
			userCount:     ruleCount/endpointCount - 1,
		},
		{
			name:          "endpoints",
			title:         "Many endpoints",
			policyCount:   max(ruleCount/1000, 1),
			endpointCount: min(ruleCount, 1000) / 4,
			roleCount:     1,
			userCount:     2,
		},
		{
			name:          "roles",
			title:         "Many roles",
			policyCount:   1,
			endpointCount: 2 * endpointCount,
			roleCount:     ruleCount/(2*endpointCount) - 1,
		},
	}
	if ruleCount == 10 {
		fixtures[1].endpointCount, fixtures[1].roleCount, fixtures[1].userCount = 5, 0, 1
		fixtures[2].endpointCount, fixtures[2].roleCount = 2, 4
	}
	if ruleCount == 1000 {
		fixtures = append(fixtures, policyFixture{
			name:             "scattered",
			title:            "25 policies",
			policyCount:      25,
			endpointCount:    4,
			roleCount:        2,
			userCount:        7,
			hasDisjointUsers: true,
		})
	}
	return fixtures
}

func (f policyFixture) formatUserName(policy, user int) string {
	if !f.hasDisjointUsers {
		return fmt.Sprint("svc_", user)
	}
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, policy, user) // writing to a hash cannot fail
	return fmt.Sprintf("%x.integration@team%d.example", hash.Sum32(), policy)
}

func (f policyFixture) seedDirectory(instance *simulator.Instance) {
	for table := range f.policyCount * f.endpointCount {
		instance.AddRow(simulator.TablesTable, simulator.Row{"name": fmt.Sprint("u_table_", table)})
	}
	for role := range f.roleCount {
		instance.AddRow(simulator.RolesTable, simulator.Row{"name": fmt.Sprint("role_", role)})
	}
	for policy := range f.policyCount {
		if policy > 0 && !f.hasDisjointUsers {
			break // the policies share their users
		}
		for user := range f.userCount {
			instance.AddUser(f.formatUserName(policy, user))
		}
	}
}

// formatConfig returns the configuration. Every limit is 100, except that the first policy's all_users is
// firstAllUsersLimit.
func (f policyFixture) formatConfig(firstAllUsersLimit int) string {
	var config strings.Builder
	for policy := range f.policyCount {
		fmt.Fprintf(&config, "resource \"servicenow_rate_limit_policy\" \"p%d\" {\nendpoints = [\n", policy)
		for endpoint := range f.endpointCount {
			fmt.Fprintf(&config, "\"GET /now/v2/table/u_table_%d\",\n", policy*f.endpointCount+endpoint)
		}
		fmt.Fprintf(&config, "]\nall_users = %d\nroles = {\n", firstAllUsersLimit)
		firstAllUsersLimit = 100
		for role := range f.roleCount {
			fmt.Fprintf(&config, "role_%d = 100\n", role)
		}
		config.WriteString("}\nusers = {\n")
		for user := range f.userCount {
			fmt.Fprintf(&config, "%q = 100\n", f.formatUserName(policy, user))
		}
		config.WriteString("}\n}\n")
	}
	return config.String()
}

func (f policyFixture) benchmarkLifecycle(sc *scenario) {
	f.seedDirectory(sc.instance)
	sc.writeFile(sc.providerModule, "main.tf", f.formatConfig(100))
	lowerBound := time.Duration(sc.ruleCount) * sc.latency / maxConcurrentRequests
	sc.printRow(f.title+": first apply", sc.measureCommand(sc.providerModule, "apply", "-auto-approve"), lowerBound)

	sc.seedBaseline()
	repeats := planRepeats
	if sc.ruleCount > 1000 {
		repeats = 1
	}
	plan, baseline := sc.measureMedians(repeats, "plan", "-detailed-exitcode")
	title := f.title + ": unchanged plan"
	if maxRatio := maxPlanSlowdown * referencePlanRatios[f.name]; sc.ruleCount == 1000 {
		isMet := plan.readCount == 1 && plan.elapsed.Seconds() <= maxRatio*baseline.elapsed.Seconds()
		title += ", " + formatTarget(fmt.Sprintf("1 read and a ratio of %.2f", maxRatio), isMet)
	}
	sc.printRow(title, plan, baseline.elapsed)
	if f.endpointCount <= 10 {
		sc.writeFile(sc.providerModule, "main.tf", f.formatConfig(200))
		sc.printRow(
			f.title+": increase one limit, plan and apply",
			sc.measureCommand(sc.providerModule, "apply", "-auto-approve"),
			0,
		)
	}
}

// seedPolicies inserts the policies' rules directly, and then adopts them into state with an apply.
func (f policyFixture) seedPolicies(sc *scenario) {
	f.seedDirectory(sc.instance)
	for policy := range f.policyCount {
		for endpoint := range f.endpointCount {
			table := fmt.Sprint("u_table_", policy*f.endpointCount+endpoint)
			add := func(typeName, column, id string) {
				route := "GET /now/v2/table/{tableName}"
				sc.instance.AddRule(simulator.Row{"api_resource": route, "table": table, "type": typeName, column: id})
			}
			add("All", "name", table)
			for role := range f.roleCount {
				add("Role", "role", sc.instance.FindID(simulator.RolesTable, fmt.Sprint("role_", role)))
			}
			for user := range f.userCount {
				add("User", "user", sc.instance.FindID(simulator.UsersTable, f.formatUserName(policy, user)))
			}
		}
	}
	sc.writeFile(sc.providerModule, "main.tf", f.formatConfig(100))
	sc.measureCommand(sc.providerModule, "apply", "-auto-approve")
}

// benchmarkGate measures a reduction of all_users with 24 hours of counts for 5,000 callers, half of whom have a role.
func benchmarkGate(sc *scenario) {
	fixture := policyFixture{policyCount: 1, endpointCount: 5, roleCount: 9, userCount: 190}
	fixture.seedPolicies(sc)
	rule := sc.instance.FindID(simulator.RulesTable, "u_table_0")
	for i := range 5000 {
		var roles []string
		if i%2 == 0 {
			roles = append(roles, fmt.Sprint("role_", i%fixture.roleCount))
		}
		sc.seedDailyCounts(rule, sc.instance.AddUser(fmt.Sprint("caller.", i), roles...), 40+i%60)
	}
	sc.writeFile(sc.providerModule, "main.tf", fixture.formatConfig(50))
	sc.compareWithNoLatency("Reduce a default, 5,000 callers and 120,000 counts: plan", func() measurement {
		return sc.measureFailedPlan("would throttle")
	})
}

func benchmarkAddUser(sc *scenario) {
	fixture := policyFixture{policyCount: 1, endpointCount: 54, userCount: 17}
	fixture.seedPolicies(sc)
	fixture.userCount++
	sc.instance.AddUser(fixture.formatUserName(0, fixture.userCount-1))
	sc.writeFile(sc.providerModule, "main.tf", fixture.formatConfig(100))
	m := sc.measureCommand(sc.providerModule, "plan")
	const maxLineCount = 160
	lineCount := strings.Count(m.output, "\n")
	sc.printRow(fmt.Sprintf("Add one user to %d endpoints: a plan of %d lines, %s", fixture.endpointCount, lineCount,
		formatTarget(fmt.Sprint("at most ", maxLineCount), lineCount <= maxLineCount)), m, 0)
}

// benchmarkOverrides compares an unchanged plan of 1,000 rules with 100 overrides to one with no overrides.
func benchmarkOverrides(sc *scenario) {
	fixture := policyFixture{policyCount: 1, endpointCount: 250, roleCount: 1, userCount: 2}
	fixture.seedPolicies(sc)
	baseConfig, overrides := fixture.formatConfig(100), ""
	for i := range 100 {
		overrides += fmt.Sprintf("{ endpoints = [\"GET /now/v2/table/u_table_%d\"], all_users = %d },\n", i, 200+i)
	}
	overridden := strings.Replace(baseConfig, "roles =", "overrides = [\n"+overrides+"]\nroles =", 1)
	var medians []measurement
	for _, config := range []string{baseConfig, overridden} {
		sc.writeFile(sc.providerModule, "main.tf", config)
		sc.measureCommand(sc.providerModule, "apply", "-auto-approve")
		var plans []measurement
		for range planRepeats {
			plans = append(plans, sc.measureCommand(sc.providerModule, "plan", "-detailed-exitcode"))
		}
		medians = append(medians, selectMedian(plans))
	}
	sc.printRow("100 overrides, compared with none: unchanged plan", medians[1], medians[0].elapsed)
}
