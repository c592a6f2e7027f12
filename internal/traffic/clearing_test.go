package traffic

import (
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// replaceRowsAfterPage makes the next count lists of table delete all of its rows after responding, and then call seed.
func replaceRowsAfterPage(f *fixture.Instance, table string, count int, seed func()) {
	f.InjectFault(http.MethodGet, table, count, func(x *simulator.Exchange) {
		response := x.Execute()
		for _, row := range f.ListRows(table, nil) {
			f.DeleteRow(table, row.ID())
		}
		seed()
		x.Send(response)
	})
}

func TestListCounts_ClearedAfterFirstPage_ReadsAgain(t *testing.T) {
	for name, quirks := range map[string]simulator.Quirks{"with total": {}, "without total": {OmitsTotalCount: true}} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, quirks)
			f.PageSize = 10
			for i := range 24 {
				f.AddCount("rule", f.UserID("itil"), noon.Add(-time.Duration(i+1)*time.Hour), 100)
			}
			replaceRowsAfterPage(f, simulator.CountsTable, 1, func() { f.AddCount("rule", f.UserID("itil"), noon, 7) })
			counts, err := newTestReader(f).ListCounts(t.Context(), Filter{})
			if err != nil || len(counts) != 1 || !counts[0].Hour.Equal(noon) {
				t.Errorf("ListCounts() = %v, %v, expected only the count from after the clearing", counts, err)
			}
		})
	}
}

func TestListViolations_ClearedDuringRowScan_ReadsAgain(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.PageSize = 10
	f.DenyAccess(simulator.AggregateAPI)
	for range 30 {
		f.AddViolation("rule", f.UserID("itil"), noon)
	}
	f.InjectFault(http.MethodGet, simulator.ViolationsTable, 1, simulator.PassThrough) // the sample
	replaceRowsAfterPage(f, simulator.ViolationsTable, 1, func() { f.AddViolation("rule", f.UserID("itil"), noon) })
	found, err := newTestReader(f).ListViolations(t.Context(), Filter{}, 0)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "violations", sumViolations(found), 1)
}

func TestReadSnapshot_RowsDeletedDuringEveryRead_IsIncomplete(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.PageSize = 10
	for i := range 100 {
		f.AddCount("rule", f.UserID("itil"), noon.Add(-time.Duration(i)*time.Hour), 100)
	}
	f.InjectFault(http.MethodGet, simulator.CountsTable, simulator.Always, func(x *simulator.Exchange) {
		response := x.Execute()
		rows := f.ListRows(simulator.CountsTable, nil)
		f.DeleteRow(simulator.CountsTable, rows[len(rows)-1].ID())
		x.Send(response)
	})
	snapshot, err := newTestReader(f).readSnapshot(t.Context(), lookup.NoRowLimit, Filter{})
	if !errs.Is[*lookup.RowsDeletedError](err) || snapshot.IsComplete {
		t.Errorf(
			"readSnapshot() = %v with IsComplete %t, expected a RowsDeletedError and false",
			err,
			snapshot.IsComplete,
		)
	}
}
