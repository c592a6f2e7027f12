package provider

import (
	"fmt"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const historyType = "servicenow_rate_limit_history"

// addHistory adds a history resource that has config, and a rule with a count for itil on each of the last dayCount
// days. The count is 100 plus its age in days.
func (env *protocolEnv) addHistory(dayCount int, config blockArgs) *testResource {
	ruleID, hour := env.AddRule(simulator.Row{"requests": "1000"}), time.Now().Truncate(time.Hour).Add(-time.Hour)
	for age := range dayCount {
		env.AddCount(ruleID, env.UserID("itil"), hour.Add(-time.Duration(age)*usage.Day), 100+age)
	}
	return env.addResource(historyType, config)
}

func (env *protocolEnv) getHistoryData(resource *testResource) (data string) {
	env.t.Helper()
	fixture.RequireNoError(env.t, env.decodeAttributes(historyType, resource.state)["data"].As(&data))
	return data
}

func (env *protocolEnv) decodeHistory(resource *testResource) *usage.History {
	env.t.Helper()
	decoded, err := history.Decode(env.getHistoryData(resource))
	fixture.RequireNoError(env.t, err)
	return decoded
}

func newExclusionArgs(user, from, to string) blockArgs {
	return blockArgs{"exclusions": []blockArgs{{"user": user, "from": from, "to": to}}}
}

func TestHistoryResource_RetentionRemoved_WarnsWithDeletedDays(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.addHistory(400, blockArgs{"retention_days": 400})
	env.apply().assertSuccess("starts an empty history")
	env.assertEmptyPlan().assertNoDiagnostics()

	resource.config = blockArgs{}
	env.apply().assertSuccess("deletes 300 days from the history", "from 400 to 100", "set retention_days = 400")
	for _, user := range env.decodeHistory(resource).Demand.All() {
		fixture.AssertEqual(t, "retained days", len(user.Days), 100)
	}
	resource.config = blockArgs{"retention_days": 200}
	env.apply().assertNoDiagnostics()
}

func TestHistoryResource_RetentionLoweredAboveAge_WarnsOfZeroDays(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.addHistory(3, blockArgs{})
	env.apply().assertSuccess()
	resource.config = blockArgs{"retention_days": 30}
	env.plan().assertSuccess("deletes 0 days", "No recorded day is that old")
}

func TestHistoryResource_InvalidExclusion_FailsPlan(t *testing.T) {
	for expected, config := range map[string]blockArgs{
		`no user "typo"`:              newExclusionArgs("typo", "2030-01-01", "2030-01-01"),
		"cannot be empty":             newExclusionArgs(" ", "2030-01-01", "2030-01-01"),
		`"2030-02-30" is not a date`:  newExclusionArgs("itil", "2030-02-30", "2030-03-01"),
		"is before from (2030-01-02)": newExclusionArgs("itil", "2030-01-02", "2030-01-01"),
		"null value":                  {"exclusions": []blockArgs{nil}},
	} {
		t.Run(expected, func(t *testing.T) {
			env := newProtocolEnv(t)
			env.addHistory(0, config)
			env.plan().assertError(expected)
		})
	}
}

func TestHistoryResource_ExclusionAddedAndRemoved_KeepsData(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.addHistory(3, blockArgs{})
	env.apply().assertSuccess()
	before := env.decodeHistory(resource)

	resource.config = newExclusionArgs("itil", "2000-01-01", "2999-01-01")
	env.apply().assertNoDiagnostics()
	exclusions := env.decodeHistory(resource).Exclusions
	fixture.AssertEqual(t, "is excluded", exclusions.Contains(env.UserID("itil"), usage.DateOf(time.Now())), true)

	resource.config = blockArgs{}
	env.apply().assertNoDiagnostics()
	after := env.decodeHistory(resource)
	fixture.AssertEqual(t, "exclusions", len(after.Exclusions), 0)
	fixture.AssertEqual(t, "demand", fmt.Sprint(after.Demand), fmt.Sprint(before.Demand))
}

func TestCallersDataSource_EndpointWithDeletedRule_IncludesCountsSinceRecording(t *testing.T) {
	env := newProtocolEnv(t)
	resource := env.addHistory(1, blockArgs{})
	env.apply().assertSuccess()
	ruleID := env.ListRows(simulator.CountsTable, simulator.Row{})[0]["rate_limit_rule"]
	env.AddCount(ruleID, env.UserID("itil"), time.Now().Truncate(time.Hour), 900)
	env.DeleteRow(simulator.RulesTable, ruleID)
	env.providerConfig["history"] = env.getHistoryData(resource)

	for _, filter := range []blockArgs{{}, {"endpoint": incidentEndpoint}} {
		var model callersModel
		env.readDataSource(newCallersDataSource(), filter, &model).assertSuccess()
		fixture.AssertEqual(t, fmt.Sprint("peak_demand with ", filter), model.Callers[0].PeakDemand, 900)
	}
}
