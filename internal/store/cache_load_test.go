package store

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestListVisibleRules_PagesWithHiddenRow_LoadsCacheOnce(t *testing.T) {
	for name, quirks := range map[string]simulator.Quirks{
		"with total":    {},
		"without total": {OmitsTotalCount: true, AggregatesHiddenRows: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, quirks)
			f.PageSize = 4
			f.HideRows(rulesTable, func(r row) bool { return r["name"] == "Shipped rule 07" })
			s := newTestStore(f)
			visible, hiddenCount, err := s.ListVisibleRules(t.Context())
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "visible rules", len(visible), simulator.BuiltInRuleCount-1)
			fixture.AssertEqual(t, "hidden rules", hiddenCount, 1)

			traffic := f.CaptureTraffic(func() { _, err = s.GetRuleByName(t.Context(), "shipped rule 08") })
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "requests for a cached rule", len(traffic.Requests), 0)
		})
	}
}

func TestListVisibleRules_WithoutQueryRange_FailsOnlyAboveOnePage(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.DenyRangeQueries(rulesTable, "sys_id")
	visible, _, err := newTestStore(f).ListVisibleRules(t.Context())
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "visible rules", len(visible), simulator.BuiltInRuleCount)

	f.PageSize = 7
	_, _, err = newTestStore(f).ListVisibleRules(t.Context())
	assertErrorContains(t, err, "query_range")
}
