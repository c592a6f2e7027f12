package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

func TestGuideIntegrations_OnboardAndOffboard_LeavesEndpointPolicyUnchanged(t *testing.T) {
	env := newFrozenClockEnv(t).copyExample("incident-policy")
	const policyLimits = "all=100 role:itil=200 user:svc_monitoring=500"
	userID := env.AddUser("svc_hr_feed")
	env.apply()

	team := env.newSiblingModule().copyExample("onboarding")
	team.apply()
	fixture.AssertEqual(t, "violations", env.SimulateRequests("svc_hr_feed", "incident", 400), 0)
	env.assertEmptyPlan().assertNotContains("Warning")

	team.writeConfig().plan().assertContains("Warning", "svc_hr_feed "+incidentEndpoint+" 400")
	env.UpdateRow(simulator.UsersTable, userID, row{"active": "false"})
	team.apply().assertContains("1 destroyed").assertNotContains("will throttle")
	env.assertLimits(incidentEndpoint, policyLimits)
	env.assertLimits("GET /now/v2/table/sys_user", "")
}

func TestGuideIntegrations_CapClient_LimitsOnlyListedTables(t *testing.T) {
	skipUnlessSupported(t, "provider functions", toolchain.FunctionsVersion)
	env := newFrozenClockEnv(t).copyExample("cap-client")
	env.apply()
	fixture.AssertEqual(t, "rules", len(env.ListManagedRules()), 18)
	env.assertLimits(problemEndpoint, "user:svc_reporting=200")
	fixture.AssertEqual(t, "violations on a listed table", env.SimulateRequests("svc_reporting", "problem", 201), 1)
	fixture.AssertEqual(t, "violations on an unlisted table", env.SimulateRequests("svc_reporting", "cmdb_ci", 201), 0)
}

func TestGuidePlanOutput_ChangedLimit_AppearsInTextAndJSON(t *testing.T) {
	env := newFrozenClockEnv(t).copyExample("incident-policy")
	env.apply()
	env.SimulateRequests("svc_monitoring", "incident", 300)
	env.writeConfig(strings.Replace(env.mustReadFile("main.tf").raw, "500", "400", 1))
	env.runScript("plan-output/plan.sh", 0)

	const key = incidentEndpoint + " user:svc_monitoring"
	env.mustReadFile("plan.txt").assertContains(`"`+key+`" = 500 -> 400`, "throttles no recorded caller")
	type attributes struct {
		EffectiveLimits map[string]int `json:"effective_limits"`
	}
	type resourceChange struct {
		Change struct{ Before, After attributes }
	}
	var plan struct {
		ResourceChanges []resourceChange `json:"resource_changes"`
	}
	planJSON := env.mustReadFile("plan.json").assertNotContains("throttles no recorded caller")
	fixture.RequireNoError(t, json.Unmarshal([]byte(planJSON.raw), &plan))
	if !slices.ContainsFunc(plan.ResourceChanges, func(resource resourceChange) bool {
		return resource.Change.Before.EffectiveLimits[key] == 500 && resource.Change.After.EffectiveLimits[key] == 400
	}) {
		t.Errorf("resource_changes = %+v, expected %q to change from 500 to 400", plan.ResourceChanges, key)
	}
}

func TestGuidePrometheus_Export_WritesTextFormat(t *testing.T) {
	env := newFrozenClockEnv(t).newUninitializedExample("prometheus")
	env.AddRule(row{"requests": "100"})
	env.AddUser(`ACME\svc"hr`)
	env.SimulateRequests(`ACME\svc"hr`, "incident", 112)
	env.runScript("prometheus/export.sh", 0)

	const labels = `{user="ACME\\svc\"hr",endpoint="` + incidentEndpoint + `"}`
	fixture.AssertEqual(t, "servicenow.prom", env.mustReadFile("servicenow.prom").raw, strings.Join([]string{
		"# HELP servicenow_rate_limit_current_requests Requests counted in the current clock hour.",
		"# TYPE servicenow_rate_limit_current_requests gauge",
		"servicenow_rate_limit_current_requests" + labels + " 112",
		"# HELP servicenow_rate_limit_requests_per_hour The limit of the rule that counted them.",
		"# TYPE servicenow_rate_limit_requests_per_hour gauge",
		"servicenow_rate_limit_requests_per_hour" + labels + " 100",
		"# HELP servicenow_rate_limit_violations Requests rejected with 429 in the last 60 minutes.",
		"# TYPE servicenow_rate_limit_violations gauge",
		"servicenow_rate_limit_violations" + labels + " 12\n",
	}, "\n"))
}
