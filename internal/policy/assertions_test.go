package policy

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// currentHour is the start of the clock hour in which a testEnv starts, as diagnostics print it.
const currentHour = "2030-03-04T12:00:00Z"

// withOverride adds an override of entries on endpoint to c, and returns c.
func (c *Config) withOverride(endpoint string, entries limits) *Config {
	c.Overrides = append(c.Overrides, newLimits(entries, endpoint))
	return c
}

// withUnmanaged sets unmanaged_users to entries, which must be in lower case, and returns c.
func (c *Config) withUnmanaged(entries ...string) *Config {
	c.Unmanaged = entries
	return c
}

// withAccepted sets accept_throttling to accepted, and returns c.
func (c *Config) withAccepted(accepted limits) *Config {
	c.Accepted = accepted
	return c
}

// withWarnOnly sets on_throttle to "warn", and returns c.
func (c *Config) withWarnOnly() *Config {
	c.WarnOnly = true
	return c
}

// seedCounts adds two counts for user under the all-users rule on incidents: peak in the current hour, and half of it
// 20 hours earlier.
func (env *testEnv) seedCounts(user string, peak int) {
	env.t.Helper()
	ruleID, hour := env.findRule(incidents, "*").ID(), env.clock.Now().Truncate(time.Hour)
	env.AddCount(ruleID, env.UserID(user), hour, peak)
	env.AddCount(ruleID, env.UserID(user), hour.Add(-20*time.Hour), peak/2)
}

// failWrites makes every rule request with method fail with status, until ClearFaults.
func (env *testEnv) failWrites(method string, status int) {
	env.InjectFault(method, rulesTable, simulator.Always, simulator.RespondStatus(status))
}

// getColumn returns column of the row id in table, or "?" if there is no such row.
func (env *testEnv) getColumn(table, id, column string) string {
	for _, found := range env.ListRows(table, row{"sys_id": id}) {
		return found[column]
	}
	return "?"
}

// formatRules returns the rules on endpoint in sorted order, as in "*=5 admin=9(inactive) role:itil=7".
func (env *testEnv) formatRules(endpoint string) string {
	var entries []string
	for _, rule := range env.ListRows(rulesTable, row{"rest_api_resource": endpoint}) {
		audience := "*"
		switch rule["type"] {
		case "Role":
			audience = "role:" + env.getColumn(simulator.RolesTable, rule["role"], "name")
		case "User":
			audience = env.getColumn(simulator.UsersTable, rule["user"], "user_name")
		}
		entry := audience + "=" + rule["requests"]
		if rule["active"] != "true" {
			entry += "(inactive)"
		}
		entries = append(entries, entry)
	}
	slices.Sort(entries)
	return strings.Join(entries, " ")
}

// assertRules fails the test unless formatRules returns expected for endpoint.
func (env *testEnv) assertRules(endpoint, expected string) {
	env.t.Helper()
	fixture.AssertEqual(env.t, "rules on "+endpoint, env.formatRules(endpoint), expected)
}

// captureWrites calls action and returns the rule writes that the instance received during the call.
func (env *testEnv) captureWrites(action func()) []simulator.Request {
	isRead := func(request simulator.Request) bool { return request.Method == http.MethodGet }
	return slices.DeleteFunc(env.CaptureTraffic(action).Filter("", rulesTable), isRead)
}

func (env *testEnv) assertNoWrites(action func()) {
	env.t.Helper()
	if writes := env.captureWrites(action); len(writes) > 0 {
		env.t.Errorf("rule writes = %+v, expected none", writes)
	}
}

func (env *testEnv) assertMaxRequests(maxCount int, action func()) {
	env.t.Helper()
	if requests := env.CaptureTraffic(action).Requests; len(requests) > maxCount {
		env.t.Errorf("requests = %+v, expected at most %d", requests, maxCount)
	}
}

// assertEmptyPlan fails the test unless the plan for config succeeds with no change, in at most one request.
func (r *testResource) assertEmptyPlan(config *Config) outcome {
	r.env.t.Helper()
	var plan *savedPlan
	r.env.assertMaxRequests(1, func() { plan = r.plan(config) })
	fixture.AssertEqual(r.env.t, "isUnchanged", plan.isUnchanged, true)
	return plan.requireSuccess()
}

// assertNoFindings fails the test if o has a warning or an error.
func (o outcome) assertNoFindings() {
	o.t.Helper()
	if o.err != nil || len(o.findings) > 0 {
		o.t.Errorf("diagnostics = %q, expected none", o)
	}
}

// assertTableRow fails the test unless a diagnostic has a line that starts with the cells in expected.
func (o outcome) assertTableRow(expected string) {
	o.t.Helper()
	for line := range strings.Lines(o.String()) {
		if strings.HasPrefix(strings.Join(strings.Fields(line), " ")+" ", expected+" ") {
			return
		}
	}
	o.t.Errorf("the diagnostics have no row %q:\n%s", expected, o)
}
