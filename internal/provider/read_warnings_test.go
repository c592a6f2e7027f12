package provider

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestCountsDataSource_UndatedRow_Warns(t *testing.T) {
	env := newProtocolEnv(t)
	id := env.AddRow(simulator.CountsTable, simulator.Row{
		"rate_limit_rule": env.AddRule(simulator.Row{}), "user": env.UserID("itil"), "request_count": "9000",
	})
	var model countsModel
	env.readDataSource(newCountsDataSource(), blockArgs{}, &model).
		assertSuccess("Skipped rows of sys_rate_limit_count with an empty date", "excludes 1 row", id)
	if len(model.Counts) > 0 {
		t.Errorf("counts = %v, expected none", model.Counts)
	}
}

func TestAPITrafficDataSource_UndatedAndUncountedRows_Warns(t *testing.T) {
	env := newProtocolEnv(t)
	user := env.UserID("itil")
	env.AddRow(simulator.AnalyticsTable, simulator.Row{"requestor": user, "count": "7000"})
	env.AddRow(simulator.AnalyticsTable, simulator.Row{
		"requestor": user, "count": "9000", "start_period": "2027-01-07 00:00:00",
	})
	env.HideFromAggregate(simulator.AnalyticsTable, func(row simulator.Row) bool { return row["count"] == "9000" })
	env.readDataSource(newAPITrafficDataSource(), blockArgs{}, nil).
		assertSuccess("exclude 1 row of sys_api_stats_requestor with an empty start_period",
			"omitted 1 row", "report_view")
}
