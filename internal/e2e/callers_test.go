package e2e

import (
	"fmt"
	"testing"
	"time"
)

func TestCallersDataSource_Violations_ReportsDemandAndSuggestedLimit(t *testing.T) {
	env := newTestEnv(t)
	// The clock hour started a minute ago, as in a zone with a fractional UTC offset.
	thisHour := time.Now().UTC().Truncate(time.Minute).Add(-time.Minute)
	earlier := thisHour.Add(-3 * time.Hour)
	all := env.AddRule(row{"sys_id": "all", "name": "Default", "requests": "500"})
	env.UpdateRow(rulesTable, all, row{"sys_updated_on": "2020-01-01 00:00:00"})
	other := env.AddRule(row{"sys_id": "other", "name": "Problems", "table": "problem"})
	seedHour := func(user string, hour time.Time, count, violations int) {
		env.AddCount(all, env.userID(user), hour, count)
		for range violations {
			env.AddViolation(all, env.userID(user), hour.Add(time.Second))
		}
	}
	seedHour("svc_monitoring", earlier, 512, 1200)
	seedHour("svc_monitoring", thisHour, 40, 0)
	seedHour("itil", earlier.Add(-time.Hour), 505, 5)
	env.AddCount(other, env.userID("itil"), thisHour, 9)

	const each = "[for c in data.servicenow_rate_limit_callers.%s.callers : [%s]]"
	env.writeConfig(
		dataBlock("rate_limit_callers", "all"),
		outputBlock(
			"all",
			fmt.Sprintf(
				each,
				"all",
				"c.user, c.rule_name, c.requests_per_hour, c.current_requests, c.peak_requests, "+
					"c.violations, c.peak_demand, c.suggested_limit",
			),
		),
		outputBlock("resets_at", "data.servicenow_rate_limit_callers.all.resets_at"),
		dataBlock(
			"rate_limit_callers",
			"one",
			`user = "itil"`,
			`endpoint = "get /api/now/v2/table/incident"`,
			"headroom = 0",
		),
		outputBlock("one", fmt.Sprintf(each, "one", "c.endpoint, c.rule_id, c.peak_hour, c.suggested_limit")),
		dataBlock(
			"rate_limit_callers",
			"recent",
			`since = "30m"`,
		),
		outputBlock("recent", fmt.Sprintf(each, "recent", "c.peak_demand, c.violations")),
		dataBlock(
			"rate_limit_callers",
			"typo",
			`endpoint = "GET /now/table/incident"`,
		),
		outputBlock("typo", fmt.Sprintf(each, "typo", "c.user")),
		dataBlock(
			"rate_limit_usage",
			"all",
			`rule_id = "all"`,
		),
		outputBlock("usage", "data.servicenow_rate_limit_usage.all.rules[0].suggested_limit"),
	).apply().assertContains("No rule counts the callers of GET /now/table/incident")
	env.assertOutputs(
		"all", `[["svc_monitoring", "Default", 500, 40, 512, 1200, 1700, 2040],
					["itil", "Default", 500, 0, 505, 5, 505, 606],
					["itil", "Problems", 100, 9, 9, 0, 9, 11]]`,
		"resets_at", fmt.Sprintf("%q", thisHour.Add(time.Hour).Format(time.RFC3339)),
		"one", fmt.Sprintf(`[[%q, "all", %q, 505]]`, incidentEndpoint, earlier.Add(-time.Hour).Format(time.RFC3339)),
		"recent", "[[40, 0], [9, 0]]",
		"typo", "[]",
		"usage", "2040",
	)
}

// seedViolations adds a count of 512 and the given number of violations for itil under ruleID in hour.
func (env *testEnv) seedViolations(ruleID string, hour time.Time, violations int) {
	env.AddCount(ruleID, env.userID("itil"), hour, 512)
	for range violations {
		env.AddViolation(ruleID, env.userID("itil"), hour.Add(time.Minute))
	}
}

const firstCallerLimits = "[for c in data.servicenow_rate_limit_callers.all.callers : " +
	"[c.requests_per_hour, c.suggested_limit]][0]"

func TestCallersDataSource_HiddenRule_SuggestsNoLimit(t *testing.T) {
	env := newTestEnv(t)
	env.AddRule(row{"name": "visible", "table": "problem"})
	hidden := env.AddRule(row{"name": "r", "requests": "500"})
	env.seedViolations(hidden, time.Now().UTC().Truncate(time.Hour).Add(-time.Hour), 1200)
	env.writeConfig(dataBlock("rate_limit_callers", "all"), outputBlock("limits", firstCallerLimits))
	for _, hide := range []func(){
		func() { env.HideColumn(rulesTable, "requests", matchID(hidden)) },
		func() { env.HideRows(rulesTable, matchID(hidden)) },
	} {
		env.ClearACLs()
		hide()
		env.apply().assertContains("Some callers' rules are hidden")
		env.assertOutputs("limits", "[null,null]")
	}
}

func TestSuggestedLimit_CountsAndLimitUnknown_Warns(t *testing.T) {
	env, clock := newTestEnvWithClock(t, purgeByAgeQuirks)
	limit := env.AddRule(row{"requests": "500"})
	env.SimulateRequests("itil", "incident", 510)
	clock.Advance(3 * day)
	env.writeConfig(dataBlock("rate_limit_callers", "all")).plan().assertNotContains("Warning")
	env.UpdateRow(rulesTable, limit, row{"requests": "600"})
	for _, source := range []string{"rate_limit_callers", "rate_limit_usage"} {
		env.writeConfig(dataBlock(source, "all")).plan().assertContains("omits hours with violations")
	}
}
