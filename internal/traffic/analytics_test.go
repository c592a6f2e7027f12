package traffic

import (
	"fmt"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestSumRequests_Since_IsExactOrFailsInEveryZone(t *testing.T) {
	midnight := noon.Truncate(usage.Day)
	for _, hours := range []int{0, -12, -8, 9, 13, 14} {
		f := fixture.New(t, simulator.Quirks{QueryZone: time.FixedZone("", hours*3600), DisablesAnalytics: true})
		for daysAgo, requests := range []string{"1", "10", "100"} {
			for range 2 { // one row per node
				f.AddRow(simulator.AnalyticsTable, row{
					"requestor": f.UserID("itil"), "api_name": "now/table", "count": requests,
					"start_period": midnight.AddDate(0, 0, -daysAgo).Format(time.DateTime),
				})
			}
		}
		sumSince := func(since time.Time) (Analytics, error) {
			sample, err := newTestReader(f).SampleAnalytics(t.Context())
			fixture.RequireNoError(t, err)
			return sample.SumRequests(t.Context(), AnalyticsFilter{Since: since}, 1)
		}
		for since, expected := range map[time.Time]int64{
			{}: 222, midnight.AddDate(0, 0, -9): 222, midnight.Add(-time.Second): 22, midnight: 2, noon.AddDate(0,
				0, 1): 0,
		} {
			found, err := sumSince(since)
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, fmt.Sprint("requests since ", since, " in zone ", hours), found.Total, expected)
		}
		f.DenyRangeQueries(simulator.AnalyticsTable, analyticsDayColumn)
		_, err := sumSince(midnight)
		fixture.AssertEqual(t, "an ignored range is an error", errs.Is[*servicenow.RangeQueryError](err), true)
	}
}

func TestSumRequests_UndatedOrUncountedRows_AreReported(t *testing.T) {
	midnight := noon.Truncate(usage.Day)
	for name, test := range map[string]struct {
		filter               AnalyticsFilter
		hiddenCount          string
		total, uncountedRows int64
	}{
		"all days":        {total: 11},
		"since":           {filter: AnalyticsFilter{Since: midnight}, total: 1},
		"report_view ACL": {hiddenCount: "10", total: 1, uncountedRows: 1},
		"report_view ACL and a filter": {
			filter: AnalyticsFilter{APIName: "now/table"}, hiddenCount: "1", total: 10, uncountedRows: 1,
		},
	} {
		for _, hours := range []int{0, -12, 14} {
			t.Run(fmt.Sprint(name, "/UTC offset ", hours), func(t *testing.T) {
				f := fixture.New(
					t,
					simulator.Quirks{QueryZone: time.FixedZone("", hours*3600), DisablesAnalytics: true},
				)
				for i, r := range []row{
					{"requestor": f.UserID("itil"), "count": "100"},
					{"requestor": f.UserID("admin"), "count": "1000"},
					{"requestor": f.UserID("itil"), "count": "1", "start_period": midnight.Format(time.DateTime)},
					{
						"requestor": f.UserID("itil"), "count": "10",
						"start_period": midnight.Add(-usage.Day).Format(time.DateTime),
					},
				} {
					r["sys_id"], r["api_name"] = fmt.Sprintf("%032d", i), "now/table"
					f.AddRow(simulator.AnalyticsTable, r)
				}
				f.HideFromAggregate(
					simulator.AnalyticsTable,
					func(r row) bool { return r["count"] == test.hiddenCount },
				)
				sample, err := newTestReader(f).SampleAnalytics(t.Context())
				fixture.RequireNoError(t, err)
				found, err := sample.SumRequests(t.Context(), test.filter, 10)
				fixture.RequireNoError(t, err)
				fixture.AssertEqual(t, "total", found.Total, test.total)
				fixture.AssertEqual(t, "callers", len(found.TopCallers), 1)
				fixture.AssertEqual(t, "undated rows", found.UndatedRows, 2)
				fixture.AssertEqual(t, "uncounted rows", found.UncountedRows, test.uncountedRows)
			})
		}
	}
}
