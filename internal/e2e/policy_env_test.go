package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var purgeByAgeQuirks = simulator.Quirks{Retention: simulator.PurgeByAge, DeletesTrafficWithRule: true}

const (
	day             = 24 * time.Hour
	problemEndpoint = "GET /now/v2/table/problem"
	policyAddress   = "servicenow_rate_limit_policy.p"
)

// policyBlock returns a servicenow_rate_limit_policy block with lines. Its endpoints default to incidentEndpoint.
func policyBlock(label string, lines ...string) string {
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "endpoints") }) {
		lines = append(slices.Clip(lines), endpointsArg(incidentEndpoint))
	}
	return fmt.Sprintf("resource \"servicenow_rate_limit_policy\" %q {\n  %s\n}\n", label, strings.Join(lines, "\n  "))
}

func endpointsArg(endpoints ...string) string {
	return `endpoints = ["` + strings.Join(endpoints, `", "`) + `"]`
}

func policyImportBlock(label string, endpoints ...string) string {
	const block = "import {\n  to = servicenow_rate_limit_policy.%s\n  id = %q\n}\n"
	return fmt.Sprintf(block, label, strings.Join(endpoints, ","))
}

func (env *testEnv) getColumn(table, id, column string) string {
	for _, found := range env.ListRows(table, row{"sys_id": id}) {
		return found[column]
	}
	return "?"
}

// findRuleID returns the sys_id of the only rule on incidentEndpoint that matches columns.
func (env *testEnv) findRuleID(columns row) string {
	env.t.Helper()
	columns["rest_api_resource"] = incidentEndpoint
	found := env.ListRows(rulesTable, columns)
	if len(found) != 1 {
		env.t.Fatalf("%d rules match %v, expected 1", len(found), columns)
	}
	return found[0].ID()
}

// seedCounts adds two counts for user under the all-users rule on incidentEndpoint: peak at startTime, and half of it
// 20 hours earlier.
func (env *testEnv) seedCounts(user string, peak int) {
	env.t.Helper()
	rule := env.findRuleID(row{"type": "All"})
	env.AddCount(rule, env.userID(user), startTime, peak)
	env.AddCount(rule, env.userID(user), startTime.Add(-20*time.Hour), peak/2)
}

func filterRuleWrites(traffic simulator.Traffic) []simulator.Request {
	return slices.DeleteFunc(
		traffic.Filter("", rulesTable),
		func(r simulator.Request) bool { return r.Method == http.MethodGet },
	)
}

func (env *testEnv) assertNoWrites(action func()) {
	env.t.Helper()
	if writes := filterRuleWrites(env.captureTraffic(action)); len(writes) > 0 {
		env.t.Errorf("rule writes = %d, expected none; the first is %+v", len(writes), writes[0])
	}
}

// manyUsersArg adds userCount users, starting with svc_0, and returns a users argument that sets limit for each.
func (env *testEnv) manyUsersArg(userCount, limit int) string {
	for i := range userCount {
		if name := fmt.Sprint("svc_", i); env.userID(name) == "" {
			env.AddUser(name)
		}
	}
	return fmt.Sprintf(`users = { for i in range(%d) : "svc_${i}" => %d }`, userCount, limit)
}

// overridesArg returns an overrides argument. endpointsAndLimits alternates between an endpoint and its arguments.
func overridesArg(endpointsAndLimits ...string) string {
	var entries []string
	for pair := range slices.Chunk(endpointsAndLimits, 2) {
		entries = append(entries, fmt.Sprintf("{ %s, %s }", endpointsArg(pair[0]), pair[1]))
	}
	return "overrides = [" + strings.Join(entries, ", ") + "]"
}

// removeWithoutDestroy returns a removed block for each of addresses. If the CLI has no removed blocks, it runs state
// rm instead and returns "".
func (env *testEnv) removeWithoutDestroy(addresses ...string) string {
	env.t.Helper()
	var blocks string
	for _, address := range addresses {
		if mirror.CLI.HasFeaturesOf("1.7.0") {
			blocks += fmt.Sprintf("removed {\n  from = %s\n  lifecycle {\n    destroy = false\n  }\n}\n", address)
			continue
		}
		env.removeFromState(address)
	}
	return blocks
}

func (env *testEnv) removeFromState(address string) {
	env.t.Helper()
	command := env.workspace.NewCommand(env.t.Context(), "state", "rm", address)
	command.Args = []string{command.Path, "state", "rm", address} // state accepts no flag before its subcommand
	fixture.RequireNoError(env.t, command.Run())
}

func movedBlock(from, to string) string {
	return fmt.Sprintf("moved {\n  from = %s\n  to = %s\n}\n", from, to)
}

// loadStateFixture installs the state file name from testdata, and returns the sys_ids of its user and role. A
// fixture is never regenerated; a new schema adds a new fixture.
func (env *testEnv) loadStateFixture(name string) (user, role string) {
	env.t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	fixture.RequireNoError(env.t, err)
	// Only the provider's address is rewritten, since it depends on the CLI and the namespace.
	address := regexp.MustCompile(`registry\.terraform\.io/\w+/servicenow`)
	env.writeFile("terraform.tfstate", address.ReplaceAllString(string(content), mirror.Address))
	return env.addFixturePrincipals()
}

func (env *testEnv) addFixturePrincipals() (user, role string) {
	user = env.AddRow(
		simulator.UsersTable,
		row{"sys_id": strings.Repeat("1", 32), "user_name": "svc_fixture", "active": "true"},
	)
	role = env.AddRow(simulator.RolesTable, row{"sys_id": strings.Repeat("2", 32), "name": "fixture_role"})
	return user, role
}

func (env *testEnv) drainReviewFile() []string {
	env.t.Helper()
	text, err := env.workspace.ReadFile("review.jsonl")
	fixture.RequireNoError(env.t, err)
	env.writeFile("review.jsonl", "")
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

// formatAudience returns the audience of rule as a key of a limitSet.
func (env *testEnv) formatAudience(rule row) string {
	switch rule["type"] {
	case "Role":
		return "role:" + env.getColumn(simulator.RolesTable, rule["role"], "name")
	case "User":
		return "user:" + env.getColumn(simulator.UsersTable, rule["user"], "user_name")
	}
	return "all"
}

// formatLimit returns the audience and limit of rule, as in "role:itil=7" or "user:admin=9(inactive)".
func (env *testEnv) formatLimit(rule row) string {
	limit := env.formatAudience(rule) + "=" + rule["requests"]
	if rule["active"] != "true" {
		limit += "(inactive)"
	}
	return limit
}

// formatLimits returns the result of formatLimit for each rule on endpoint, sorted and joined by spaces.
func (env *testEnv) formatLimits(endpoint string) string {
	var limits []string
	for _, rule := range env.ListRows(rulesTable, row{"rest_api_resource": endpoint}) {
		limits = append(limits, env.formatLimit(rule))
	}
	slices.Sort(limits)
	return strings.Join(limits, " ")
}

func (env *testEnv) assertLimits(endpoint, expected string) {
	env.t.Helper()
	fixture.AssertEqual(env.t, "rules on "+endpoint, env.formatLimits(endpoint), expected)
}
