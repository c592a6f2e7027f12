package usage

import (
	"slices"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestSnapshot_Violations_ComputesDemand(t *testing.T) {
	ann, before, after := rulegen.Users[0], noon.Add(-Day), noon.Add(Day)
	for name, c := range map[string]struct {
		savedAt           time.Time
		count, violations int64
		duration          time.Duration
		expected          int64
	}{
		"counted, limit known":                  {before, 512, 1200, 0, 1700},
		"counted, saved since":                  {after, 500, 1200, 0, 1700},
		"counted with violations, saved since":  {after, 1700, 1200, 0, 1701},
		"counted, few violations, saved since":  {after, 500, 100, 0, 501},
		"no counts, limit known":                {before, 0, 900, 0, 1400},
		"no counts, three hours, limit known":   {before, 0, 901, 2 * time.Hour, 801},
		"no counts, saved since":                {after, 0, 900, 2 * time.Hour, 301},
		"no counts, saved among the violations": {noon.Add(time.Hour), 0, 3, 2 * time.Hour, 501},
		"no counts, update time hidden":         {time.Time{}, 0, 900, 0, 901},
	} {
		t.Run(name, func(t *testing.T) {
			violationTotal := ViolationTotal{
				"r",
				ann,
				c.violations,
				TimeRange{noon.Add(time.Minute), noon.Add(time.Minute + c.duration)},
			}
			traffic := Traffic{
				Rules: map[string]ratelimit.Rule{
					"r": {Endpoint: rulegen.Incidents, Limit: 500, Audit: ratelimit.Audit{UpdatedAt: c.savedAt}},
				},
				Counts:           NewHourlyCounts(),
				HourlyViolations: NewHourlyCounts(),
				ViolationTotals:  []ViolationTotal{violationTotal},
			}
			if c.count > 0 {
				traffic.Counts.Add(Count{"r", ann, noon, c.count})
				traffic.HourlyViolations.Add(Count{"r", ann, noon, c.violations})
			} else {
				traffic.UncountedViolations = traffic.ViolationTotals
			}
			got := traffic.Snapshot().Demand[rulegen.Incidents.Canonical][ann.ID].Peak().Requests
			if got != c.expected {
				t.Errorf("peak demand = %d, expected %d", got, c.expected)
			}
		})
	}
}

func TestSnapshot_SeveralRulesInOneHour_SumsByEndpoint(t *testing.T) {
	ann, bob := rulegen.Users[0], rulegen.Users[1]
	snapshot := Traffic{
		Rules: map[string]ratelimit.Rule{
			"a": {Endpoint: rulegen.Incidents},
			"b": {Endpoint: rulegen.Incidents},
			"c": {Endpoint: rulegen.Problems},
		},
		Counts: newCounts(Count{"a", ann, noon, 60}, Count{"c", ann, noon, 7}, Count{"b", ann, noon, 50},
			Count{"a", ann, noon.Add(time.Hour), 100}, Count{"deleted", bob, noon, 9}),
		HourlyViolations: NewHourlyCounts(),
	}.Snapshot()
	if got := snapshot.Demand[rulegen.Incidents.Canonical][ann.ID].Peak(); got != (Peak{ann, noon, 110}) {
		t.Errorf("Peak() = %v, expected 110 requests at %v", got, noon)
	}
	if len(snapshot.Demand) != 2 || !slices.Equal(snapshot.UnattributedUsers, []ratelimit.Principal{bob}) {
		t.Errorf("Snapshot() = %+v, expected 2 endpoints and bob unattributed", snapshot)
	}
}
