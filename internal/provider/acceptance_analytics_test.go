package provider

import (
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

var acceptanceAnalyticsTable = servicenow.Table{
	Name:    "sys_api_stats_requestor",
	Columns: strings.Fields("sys_id api_name version method resource requestor count start_period"),
}

// TestAccAPI_Analytics_HasExpectedColumnsAndSums also logs the formats of resource and version, which the provider does
// not parse.
func TestAccAPI_Analytics_HasExpectedColumnsAndSums(t *testing.T) {
	env := newAcceptanceEnv(t)
	env.waitForCountCommit() // for the requests of newAcceptanceEnv
	env.waitForCountCommit()
	rows, _, err := env.ListFirst(t.Context(), acceptanceAnalyticsTable, servicenow.OrderBy("start_period"), 1)
	if err != nil || len(rows) == 0 {
		t.Fatalf("no analytics row (error: %v); this test requires api_analytics_read and requestor statistics",
			err)
	}
	row := rows[0]
	fixture.RequireNoError(t, acceptanceAnalyticsTable.RequireColumns(row, acceptanceAnalyticsTable.Columns...))
	t.Log("analytics row:", row)

	groups, err := env.SumByGroup(
		t.Context(),
		acceptanceAnalyticsTable.Name,
		servicenow.In("sys_id", row.ID()),
		"count",
		"start_period",
		"api_name",
	)
	fixture.RequireNoError(t, err)
	requests, _ := strconv.ParseInt(row["count"], 10, 64)
	start, _ := row.ParseTime("start_period")
	if len(groups) != 1 || groups[0].Sum < requests || !groups[0].First.Equal(start) ||
		groups[0].Values["api_name"] != row["api_name"] {
		t.Errorf("SumBy() = %+v, expected one group that matches %v", groups, row)
	}
}

func TestAccCLI_AccessDataSource_IsReady(t *testing.T) {
	test := newAcceptanceEnv(t).newTestCase()
	test.Steps = []resource.TestStep{{
		Config: `data "servicenow_access" "this" {}
			data "servicenow_api_traffic" "today" { since = "1h" }`,
		Check: resource.TestCheckResourceAttr("data.servicenow_access.this", "ready", "true"),
	}}
	resource.UnitTest(t, test)
}
