package traffic

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestReadTraffic_UndatedRows_AreSkippedAndAreNotEvidence(t *testing.T) {
	forEachInstanceKind(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		rule, user, firstID := f.AddRule(row{"requests": "50"}), f.UserID("itil"), strings.Repeat("0", 32)
		f.AddRow(
			simulator.CountsTable,
			row{"sys_id": firstID, "rate_limit_rule": rule, "user": user, "request_count": "9000"},
		)
		f.AddRow(simulator.ViolationsTable, row{"sys_id": firstID, "rate_limit_rule": rule, "user": f.UserID("admin")})
		f.UpdateRow(simulator.ViolationsTable, firstID, row{"sys_created_on": ""})
		for hours := range 24 {
			f.AddCount(rule, user, noon.Add(-time.Duration(hours)*time.Hour), 40)
			f.AddViolation(rule, user, noon.Add(-time.Duration(hours)*time.Hour))
		}

		reader := newTestReader(f)
		for since, expected := range map[time.Time]int{{}: 24, noon.Add(-2 * time.Hour): 3} {
			traffic, err := reader.ReadTraffic(t.Context(), Filter{Since: since})
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "hours", len(traffic.Counts.Hours()), expected)
			fixture.AssertEqual(
				t,
				"violations",
				sumViolations(Violations{Totals: traffic.ViolationTotals}),
				int64(expected),
			)
			fixture.AssertEqual(t, "peak demand", traffic.SummarizeByRule()[rule].PeakDemand, 41)
		}
		fixture.AssertEqual(t, "undated counts", fmt.Sprint(reader.ListUndatedRows(CountsTable)), "["+firstID+"]")
		fixture.AssertEqual(
			t,
			"undated violations",
			fmt.Sprint(reader.ListUndatedRows(ViolationsTable)),
			"["+firstID+"]",
		)

		oldest, err := reader.GetOldestCountHour(t.Context())
		if err != nil || oldest.Before(noon.Add(-23*time.Hour)) {
			t.Errorf("GetOldestCountHour() = %v, %v, expected the hour of a dated count", oldest, err)
		}
	})
}
