package lookup

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var incidents = servicenow.Table{Name: "incident", Columns: []string{"sys_id"}}

func newIDGenerators() map[string]func(i int) string {
	random := rand.New(rand.NewPCG(1, 1))
	uniform := func(int) string { return fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()) }
	return map[string]func(int) string{
		"uniform":     uniform,
		"consecutive": func(i int) string { return fmt.Sprintf("%032x", i) },
		"clustered":   func(i int) string { return []string{"00", "f0", "f1"}[i%3] + uniform(i)[2:] },
		"some not hex": func(i int) string {
			if i%10 == 0 {
				return uniform(i)[:2] + "_odd_" + fmt.Sprint(i)
			}
			return uniform(i)
		},
	}
}

func TestScanAll_LargeTable_VisitsEachPersistentRowOnce(t *testing.T) {
	const rows, pageSize = 2400, 100
	upperBound := regexp.MustCompile(`sys_id<=\w+\^`)
	for distribution, generateID := range newIDGenerators() {
		for scenario, interfere := range map[string]func(*fixture.Instance, *simulator.Exchange){
			"none": func(*fixture.Instance, *simulator.Exchange) {},
			"upper bounds are ignored": func(_ *fixture.Instance, x *simulator.Exchange) {
				x.Query.Set("sysparm_query", upperBound.ReplaceAllString(x.Query.Get("sysparm_query"), ""))
			},
			"concurrent inserts and deletes": func(f *fixture.Instance, _ *simulator.Exchange) {
				for _, row := range f.ListRows("incident", simulator.Row{"short_description": "temporary"}) {
					f.DeleteRow("incident", row.ID())
				}
				for range 5 {
					f.AddRow("incident", simulator.Row{"short_description": "temporary"})
				}
			},
		} {
			t.Run(distribution+"/"+scenario, func(t *testing.T) {
				f, visits := fixture.New(t, simulator.Quirks{}), map[string]int{}
				f.PageSize, f.MaxConcurrent = pageSize, 4
				for i := range rows {
					visits[f.AddRow("incident", simulator.Row{"sys_id": generateID(i)})] = -1
				}
				f.InjectFault("", "incident", simulator.Always, func(x *simulator.Exchange) {
					interfere(f, x)
					simulator.PassThrough(x)
				})
				persistentIDs := slices.Collect(maps.Keys(visits))
				traffic := f.CaptureTraffic(func() {
					fixture.RequireNoError(
						t,
						NewSource(f.NewClient()).ScanAll(t.Context(), incidents, servicenow.Query{}, NoRowLimit,
							func(row servicenow.Record) error { visits[row.ID()]++; return nil }),
					)
				})
				if slices.ContainsFunc(persistentIDs, func(id string) bool { return visits[id] != 0 }) {
					t.Error("ScanAll() skipped or repeated a row, expected one visit for each")
				}
				if n := len(traffic.Requests); n > rows/pageSize*6/5+1 || traffic.MaxInFlight > 4 {
					t.Errorf(
						"ScanAll() made %d requests, %d concurrently, expected at most 29 and 4",
						n,
						traffic.MaxInFlight,
					)
				}
			})
		}
	}
}

func TestScanVisible_LargeTable_DetectsOneHiddenRow(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.PageSize = 10
	for range 300 {
		f.AddRow("incident", simulator.Row{})
	}
	hidden := f.ListRows("incident", nil)[200].ID()
	f.HideRows("incident", func(row simulator.Row) bool { return row.ID() == hidden })
	coverage, err := NewSource(
		f.NewClient(),
	).ScanVisible(t.Context(), incidents, servicenow.Query{}, NoRowLimit, discardRecord)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "hidden rows", coverage.Hidden, 1)
}

func TestScanAll_InsertWithoutTotal_IsNotReportedAsHidden(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{OmitsTotalCount: true})
	f.InjectFault("", simulator.AggregateAPI, simulator.Always, func(x *simulator.Exchange) {
		f.AddRow("incident", simulator.Row{})
		simulator.PassThrough(x)
	})
	source := NewSource(f.NewClient())
	fixture.RequireNoError(t, source.ScanAll(t.Context(), incidents, servicenow.Query{}, NoRowLimit, discardRecord))
	fixture.AssertEqual(t, "unverified table", source.UnverifiedTable(), "incident")
}
