package lookup

import (
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestScanVisible_WithoutTotal_IsUnverifiedAndOnlyAHigherCountMeansHidden(t *testing.T) {
	isSecret := func(row simulator.Row) bool { return row["short_description"] == "secret" }
	for name, test := range map[string]struct {
		restrict       func(*fixture.Instance)
		expectedHidden int
	}{
		"equal count":      {restrict: func(*fixture.Instance) {}},
		"403 on the table": {restrict: func(f *fixture.Instance) { f.DenyAggregate("incident") }},
		"403 only on a non-empty result": {restrict: func(f *fixture.Instance) {
			f.InjectFault("", simulator.AggregateAPI, simulator.Always, func(x *simulator.Exchange) {
				if x.Query.Get("sysparm_query") == "" {
					simulator.RespondStatus(http.StatusForbidden)(x)
				} else {
					simulator.PassThrough(x)
				}
			})
		}},
		"hidden from both APIs": {restrict: func(f *fixture.Instance) {
			f.HideRows("incident", isSecret)
			f.HideFromAggregate("incident", isSecret)
		}},
		"higher count": {expectedHidden: 1, restrict: func(f *fixture.Instance) { f.HideRows("incident", isSecret) }},
		"higher count after a 429": {expectedHidden: 1, restrict: func(f *fixture.Instance) {
			f.HideRows("incident", isSecret)
			f.InjectFault("", simulator.AggregateAPI, 1, simulator.RespondRateLimited("rule", "1"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fixture.New(t, simulator.Quirks{OmitsTotalCount: true, AggregatesHiddenRows: true})
			f.AddRow("incident", simulator.Row{"short_description": "secret"})
			test.restrict(f)
			source := NewSource(f.NewClient())
			coverage, err := source.ScanVisible(t.Context(), incidents, servicenow.Query{}, NoRowLimit, discardRecord)
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "hidden rows", coverage.Hidden, test.expectedHidden)
			fixture.AssertEqual(t, "unverified table", source.UnverifiedTable(), "incident")
		})
	}
}

func TestScanAll_AggregateAPIDeniedOnTable_IsRequestedOnce(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{OmitsTotalCount: true})
	f.DenyAggregate("incident")
	source := NewSource(f.NewClient())
	for range 3 {
		fixture.RequireNoError(t, source.ScanAll(t.Context(), incidents, servicenow.Query{}, NoRowLimit, discardRecord))
	}
	fixture.AssertEqual(t, "aggregate requests", len(f.DrainTraffic().Filter("", simulator.AggregateAPI)), 1)
}
