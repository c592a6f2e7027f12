package traffic

import (
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestListRecentViolations_HalfHourClock_CoversCurrentAndPreviousClockHour(t *testing.T) {
	for name, c := range map[string]struct {
		now          time.Duration // after noon
		deniedTables []string
		expected     int64
	}{
		"before the half hour": {now: 10 * time.Minute, expected: 10},
		"after the half hour":  {now: 40 * time.Minute, expected: 7},
		"unreadable counts":    {now: 40 * time.Minute, deniedTables: []string{simulator.CountsTable}, expected: 12},
	} {
		t.Run(name, func(t *testing.T) {
			now := noon.Add(c.now)
			instance, err := simulator.Start(simulator.Options{Now: simulator.NewClock(now).Now})
			fixture.RequireNoError(t, err)
			t.Cleanup(instance.Close)
			f := fixture.New(t, simulator.Quirks{})
			f.Instance = instance
			f.AddCount("rule", "user", noon.Add(-150*time.Minute), 1)
			for i := range 20 {
				f.AddViolation("rule", "user", now.Add(-time.Duration(10*i+5)*time.Minute))
			}
			f.DenyAccess(c.deniedTables...)

			totals, err := newTestReader(f).ListRecentViolations(t.Context(), []string{"rule"})
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "violation count", sumViolations(Violations{Totals: totals}), c.expected)
		})
	}
}
