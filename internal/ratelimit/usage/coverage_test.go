package usage

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestComputeCoverage_RandomPeriods_MatchesCountingEachHour(t *testing.T) {
	endpoint := rulegen.Incidents.Canonical
	rapid.Check(t, func(t *rapid.T) {
		offset := rapid.SampledFrom([]time.Duration{0, 30 * time.Minute, 45 * time.Minute}).Draw(t, "offset")
		currentHour := noon.Add(offset)
		now := currentHour.Add(time.Duration(rapid.IntRange(0, 3599).Draw(t, "seconds")) * time.Second)
		windowDays := rapid.IntRange(0, 6).Draw(t, "windowDays")

		observed, isObserved := ObservedHours{}, map[string]map[int]bool{}
		for _, userID := range []string{"", rulegen.Users[0].ID, rulegen.Users[1].ID} {
			key := ObservationKey{Endpoint: endpoint, UserID: userID}
			isObserved[userID] = map[int]bool{}
			for range rapid.IntRange(0, 3).Draw(t, "periods") {
				newest, length := rapid.IntRange(0, 150).Draw(t, "age"), rapid.IntRange(1, 80).Draw(t, "length")
				for age := newest; age < newest+length; age++ {
					start := currentHour.Add(-time.Duration(age) * time.Hour).Unix()
					observed[key], isObserved[userID][age] = observed[key].Union(Periods{{start, start + 3600}}), true
				}
			}
		}

		var (
			users    ratelimit.AffectedUsers
			expected []Coverage
		)
		for _, user := range rulegen.Users {
			users.Add(ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: user})
			var coverage Coverage
			for age := range 230 {
				if hour := currentHour.Add(-time.Duration(age) * time.Hour).Hour(); isObserved[""][age] ||
					isObserved[user.ID][age] {
					coverage.Hours, coverage.HourOffset = coverage.Hours+1, offset
					coverage.Days[hour]++
					if age < windowDays*HoursPerDay {
						coverage.RecentDays[hour]++
					}
				}
			}
			expected = append(expected, coverage)
		}
		actual := ComputeCoverage(endpoint, users, now, time.Duration(windowDays)*Day, observed)
		if minimum := expected[0].Min(expected[1]); actual != minimum && (minimum.Hours > 0 || actual != Coverage{}) {
			t.Fatalf("ComputeCoverage() = %+v, expected %+v", actual, minimum)
		}
	})
}
