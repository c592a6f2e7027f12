package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// collectionEndpoint is the endpoint of a rule that the simulator adds with its default columns.
const collectionEndpoint = `"GET /now/v2/table/incident"`

// listCollectionBenchmarks returns a benchmark for each size of each argument that can be large. The provider's CPU
// time is expected to grow linearly with the size, except for the plugin framework's comparison of sets.
func listCollectionBenchmarks() []benchmark {
	var benchmarks []benchmark
	add := func(name string, maxSize int, run func(*scenario)) {
		for _, size := range slices.Compact([]int{100, 1000, maxSize}) {
			benchmarks = append(benchmarks, benchmark{fmt.Sprintf("collection-%s-%d", name, size), size, run})
		}
	}
	inOverride := "overrides = [{\nendpoints = [" + collectionEndpoint + "]\nusers = {\n%s}\n}]"
	add("users", 10_000, newUserDriftBenchmark("users", "users = {\n%s}"))
	add("override-users", 10_000, newUserDriftBenchmark("users in an override", inOverride))
	add("acceptances", 10_000, benchmarkAcceptances)
	add("roles", 10_000, benchmarkRoleReduction)
	// These have a set of that size. Comparing sets is quadratic, so larger sizes take many minutes.
	add("unmanaged-users", 3000, benchmarkUnmanagedUsers)
	add("overrides", 1000, benchmarkOverridePerEndpoint)
	add("exclusions", 1000, benchmarkExclusions) // the maximum of the schema
	return benchmarks
}

// formatLines returns one line for each of the scenario's rules. format receives the rule's index.
func (sc *scenario) formatLines(format string) string {
	var lines strings.Builder
	for i := range sc.ruleCount {
		fmt.Fprintf(&lines, format+"\n", i)
	}
	return lines.String()
}

// writePolicy writes a policy on collectionEndpoint with arguments.
func (sc *scenario) writePolicy(arguments ...string) {
	sc.writeFile(sc.providerModule, "main.tf", fmt.Sprintf(
		"resource \"servicenow_rate_limit_policy\" \"p\" {\nendpoints = [%s]\n%s\n}\n",
		collectionEndpoint, strings.Join(arguments, "\n"),
	))
}

// seedUserRules adds users named svc_N, each with a rule of 100 on collectionEndpoint. It returns the rules' sys_ids.
func (sc *scenario) seedUserRules() (ruleIDs []string) {
	for i := range sc.ruleCount {
		sc.userIDs = append(sc.userIDs, sc.instance.AddUser(fmt.Sprint("svc_", i)))
		ruleIDs = append(ruleIDs, sc.instance.AddRule(simulator.Row{"type": "User", "user": sc.userIDs[i]}))
	}
	return ruleIDs
}

func (sc *scenario) applyUnmeasured() { sc.measureCommand(sc.providerModule, "apply", "-auto-approve") }

func (sc *scenario) printUnchangedPlan(title string) {
	sc.printRow(title+": unchanged plan", sc.measureCommand(sc.providerModule, "plan", "-detailed-exitcode"), 0)
}

// newUserDriftBenchmark measures plans before and after every user's rule drifts. format places the users' entries.
func newUserDriftBenchmark(title, format string) func(*scenario) {
	return func(sc *scenario) {
		ruleIDs := sc.seedUserRules()
		sc.writePolicy(fmt.Sprintf(format, sc.formatLines("svc_%d = 100")))
		sc.applyUnmeasured()
		sc.printUnchangedPlan("Many " + title)
		for _, id := range ruleIDs {
			sc.instance.UpdateRow(simulator.RulesTable, id, simulator.Row{"requests": "50"})
		}
		sc.printRow("Many "+title+", all drifted: plan", sc.measurePlan(), 0)
	}
}

func benchmarkUnmanagedUsers(sc *scenario) {
	sc.seedUserRules()
	sc.writePolicy("all_users = 100", "unmanaged_users = [\n"+sc.formatLines(`"svc_%d",`)+"]")
	sc.applyUnmeasured()
	sc.printUnchangedPlan("Many unmanaged_users")
}

func benchmarkAcceptances(sc *scenario) {
	for i, id := range sc.seedUserRules() {
		sc.instance.AddCount(id, sc.userIDs[i], time.Now().Truncate(time.Hour).Add(-time.Hour), 90)
	}
	sc.writePolicy("users = {\n" + sc.formatLines("svc_%d = 100") + "}")
	sc.applyUnmeasured()
	reduced := sc.formatLines("svc_%d = 50")
	sc.writePolicy("users = {\n"+reduced+"}", "accept_throttling = {\n"+reduced+"}")
	sc.printRow("Many accept_throttling entries, all used: plan", sc.measurePlan(), 0)
}

// benchmarkRoleReduction reduces the limit of every role. Each role has one caller.
func benchmarkRoleReduction(sc *scenario) {
	for i := range sc.ruleCount {
		role := fmt.Sprint("role_", i)
		roleID := sc.instance.AddRow(simulator.RolesTable, simulator.Row{"name": role})
		userID := sc.instance.AddUser(fmt.Sprint("svc_", i))
		sc.instance.AddRow(simulator.GrantsTable, simulator.Row{"user": userID, "role": roleID, "state": "active"})
		ruleID := sc.instance.AddRule(simulator.Row{"type": "Role", "role": roleID})
		sc.instance.AddCount(ruleID, userID, time.Now().Truncate(time.Hour).Add(-time.Hour), 90)
	}
	sc.writePolicy("roles = {\n" + sc.formatLines("role_%d = 100") + "}")
	sc.applyUnmeasured()
	sc.writePolicy("roles = {\n" + sc.formatLines("role_%d = 50") + "}")
	sc.printRow("Many roles, all reduced: plan", sc.measureFailedPlan("would throttle"), 0)
}

// benchmarkOverridePerEndpoint measures a policy that has as many overrides as endpoints.
func benchmarkOverridePerEndpoint(sc *scenario) {
	for i := range sc.ruleCount {
		table := fmt.Sprint("u_table_", i)
		sc.instance.AddRow(simulator.TablesTable, simulator.Row{"name": table})
		sc.instance.AddRule(simulator.Row{"api_resource": "GET /now/v2/table/{tableName}", "table": table})
	}
	sc.writeFile(sc.providerModule, "main.tf", fmt.Sprintf(
		"resource \"servicenow_rate_limit_policy\" \"p\" {\nendpoints = [\n%s]\noverrides = [\n%s]\n}\n",
		sc.formatLines(`"GET /now/v2/table/u_table_%d",`),
		sc.formatLines(`{ endpoints = ["GET /now/v2/table/u_table_%d"], all_users = 100 },`),
	))
	sc.applyUnmeasured()
	sc.printUnchangedPlan("Many endpoints, each with an override")
}

// benchmarkExclusions measures a recording in which every caller has an exclusion.
func benchmarkExclusions(sc *scenario) {
	for i, id := range sc.seedUserRules() {
		sc.instance.AddCount(id, sc.userIDs[i], time.Now().Truncate(time.Hour).Add(-time.Hour), 90)
	}
	sc.writeFile(sc.providerModule, "main.tf", fmt.Sprintf(
		"resource \"servicenow_rate_limit_history\" \"all\" {\nexclusions = [\n%s]\n}\n",
		sc.formatLines(`{ user = "svc_%d", from = "2020-01-01", to = "2020-01-02" },`),
	))
	sc.printRow("Many exclusions: first recording", sc.measureCommand(sc.providerModule, "apply", "-auto-approve"), 0)
}
