package provider

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestWarnUnattributedViolations_RuleDeleted_NamesUser(t *testing.T) {
	env := newProtocolEnv(t)
	env.AddRule(simulator.Row{"requests": "5000"})
	ruleID := env.AddRule(simulator.Row{"type": "User", "user": env.UserID("itil"), "requests": "500"})
	env.SimulateRequests("itil", "incident", 1700)
	env.DeleteRow(simulator.RulesTable, ruleID)
	env.SimulateRequests("itil", "incident", 40)

	const summary = "Unable to attribute some violations"
	env.readDataSource(newCallersDataSource(), blockArgs{"endpoint": incidentEndpoint}, nil).
		assertSuccess(summary, "- itil")
	env.readDataSource(newUsageDataSource(), blockArgs{}, nil).assertSuccess(summary, "- itil")
}
