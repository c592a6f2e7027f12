package traffic

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestReadTraffic_AggregateAPIOmitsViolations_DemandIsExact(t *testing.T) {
	earlier := noon.Add(-3 * time.Hour)
	for name, test := range map[string]struct {
		since         time.Time
		insertCount   int
		expectedCause string
	}{
		"all time": {expectedCause: "counted 210 of 610 violations"},
		"since": {
			since: earlier.Add(-time.Hour), expectedCause: "counted 210 of 610 violations",
		},
		"offset by concurrent inserts": {insertCount: 400, expectedCause: "counted 0 of 400 violations"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{})
			rule, itil, admin := f.AddRule(row{"requests": "50"}), f.UserID("itil"), f.UserID("admin")
			f.AddCount(rule, admin, noon, 50)
			f.AddCount(rule, itil, earlier, 50)
			// The omitted violations are older than every row in the sample.
			for range violationSampleSize + 10 {
				f.AddViolation(rule, admin, noon)
			}
			for range 400 {
				f.AddViolation(rule, itil, earlier)
			}
			f.HideFromAggregate(simulator.ViolationsTable, func(r row) bool { return r["user"] == itil })
			f.InjectFault("", simulator.AggregateAPI, 1, func(x *simulator.Exchange) {
				for range test.insertCount {
					f.AddViolation(rule, admin, noon.Add(time.Hour))
				}
				simulator.PassThrough(x)
			})

			reader := newTestReader(f)
			var cause error
			reader.logFallback = func(_ context.Context, err error) { cause = err }
			traffic, err := reader.ReadTraffic(t.Context(), Filter{Since: test.since})
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "peak demand", traffic.SummarizeByRule()[rule].PeakDemand, 450)
			if !strings.Contains(fmt.Sprint(cause), test.expectedCause) {
				t.Errorf("fallback cause = %v, expected %q", cause, test.expectedCause)
			}
		})
	}
}

func TestListViolations_WithoutTotal_IsUnverified(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{OmitsTotalCount: true})
	f.AddViolation("rule", f.UserID("itil"), noon)
	reader := newTestReader(f)
	_, err := reader.ListViolations(t.Context(), Filter{}, 1)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "unverified table", reader.source.UnverifiedTable(), simulator.ViolationsTable)
}
