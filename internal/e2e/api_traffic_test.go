package e2e

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestAPITrafficDataSource_NoRules_ListsTopCallers(t *testing.T) {
	env, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	env.SimulateRequests("itil", "problem", 5000)
	clock.Advance(2 * day)
	env.SimulateRequests("itil", "problem", 300)
	env.SimulateRequests("svc_reporting", "incident", 900)
	env.SimulateRequests("abel.tuter", "incident", 200)

	summary := func(label string, lines ...string) string {
		const value = "[data.servicenow_api_traffic.%s.total, [for c in data.servicenow_api_traffic.%[1]s.callers : " +
			`"${c.user} ${c.api_name} ${c.version} ${c.method} ${c.resource} ${c.requests}"]]`
		return dataBlock("api_traffic", label, lines...) + outputBlock(label, fmt.Sprintf(value, label))
	}
	env.writeConfig(
		summary("itil", `user = "ITIL"`, `api_name = "/api/Now/table"`),
		summary("today", `user = "itil"`, `since = "1h"`),
		summary("none", `user = "itil"`, "limit = 0"),
	).apply().assertNotContains("Warning")
	const problemReads = "itil now/table v2 GET /now/v2/table/problem "
	env.assertOutputs("itil", `[5300, ["`+problemReads+`5300"]]`, "today", `[300, ["`+problemReads+`300"]]`, "none",
		"[5300, []]")

	env.writeConfig(dataBlock("api_traffic", "a", `since = "24h"`, "limit = 2"), outputBlock("a",
		"data.servicenow_api_traffic.a.callers[*].user"))
	env.assertMaxRequests(5, "the busiest callers", func() { env.apply() })
	env.assertOutputs("a", `["svc_reporting", "itil"]`)
	env.DenyAccess(simulator.UsersTable)
	env.plan().assertContains(env.userID("svc_reporting"))
}

func TestAPITrafficDataSource_NoDataOrAccess_WarnsOrFails(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{DisablesAnalytics: true})
	env.writeConfig(dataBlock("api_traffic", "a")).
		plan().
		assertContains("No API traffic is recorded", "Collection may be disabled")

	env.AddRow(simulator.AnalyticsTable, row{"count": "5", "start_period": "2030-01-01 00:00:00"})
	env.plan().assertNotContains("Warning")
	for cause, restrict := range map[string]func(){
		"403 Forbidden":               func() { env.DenyAccess(simulator.AnalyticsTable) },
		"/stats/":                     func() { env.DenyAccess(simulator.AggregateAPI) },
		"is missing the column count": func() { env.HideColumn(simulator.AnalyticsTable, "count", nil) },
		"hides rows":                  func() { env.HideRows(simulator.AnalyticsTable, matchAllRows) },
	} {
		env.ClearACLs()
		restrict()
		env.runExpectingError("plan").assertContains(cause, "api_analytics_read").assertNotContains("rate_limit_admin")
	}
	env.writeConfig(dataBlock("api_traffic", "a", `api_name = "a^ORb"`)).
		runExpectingError("validate").
		assertContains("query syntax")
}
