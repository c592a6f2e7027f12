package usage

import (
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestObservedHoursAdd_RequiresActiveRuleAndRetainedCounts(t *testing.T) {
	hoursAgo := func(hours float64) time.Time { return noon.Add(-time.Duration(hours * float64(time.Hour))) }
	allUsers, ann := rulegen.Audiences[0], rulegen.Audiences[4]
	for name, c := range map[string]struct {
		audience, reduced        ratelimit.Audience
		createdAgo, savedAgo     float64
		isInactive, hasOldCounts bool
		expected                 int64
	}{
		"an old rule":                         {allUsers, allUsers, 90, 90, false, false, 21},
		"a rule created mid-hour":             {allUsers, allUsers, 2.5, 2.5, false, true, 3},
		"saved, and counting before":          {allUsers, allUsers, 90, 1, false, true, 4 + 2},
		"saved, and possibly inactive before": {allUsers, allUsers, 90, 1, false, false, 2},
		"inactive":                            {allUsers, allUsers, 90, 90, true, true, 0},
		"a user's own rule":                   {ann, ann, 90, 90, false, false, 21},
		"another's own rule":                  {rulegen.Audiences[5], ann, 90, 90, false, false, 0},
		"only an own rule, all reduced":       {ann, allUsers, 90, 90, false, false, 0},
		"a role's rule":                       {rulegen.Audiences[1], rulegen.Audiences[1], 90, 90, false, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			retained := RetainedCounts{OldestCountHour: hoursAgo(20), Now: noon.Add(time.Minute)}
			if c.hasOldCounts {
				retained.CountedHours = map[string]Periods{"r": {{From: hoursAgo(10).Unix(), To: hoursAgo(6).Unix()}}}
			}
			observed := ObservedHours{}
			observed.Add(retained, []ratelimit.Rule{{
				ID: "r", Endpoint: rulegen.Incidents, Audience: c.audience, Active: !c.isInactive,
				Audit: ratelimit.Audit{CreatedAt: hoursAgo(c.createdAgo), UpdatedAt: hoursAgo(c.savedAgo)},
			}})
			var reduced ratelimit.AffectedUsers
			reduced.Add(c.reduced)
			got := ComputeCoverage(rulegen.Incidents.Canonical, reduced, retained.Now, 0, observed).Hours
			if got != c.expected {
				t.Errorf("Hours = %d, expected %d", got, c.expected)
			}
		})
	}
}
