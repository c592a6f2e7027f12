package usage

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestComputeDemand_WithOrWithoutViolationsInCount_IsLowerBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, sent := rapid.Int64Range(1, 50).Draw(t, "limit"), rapid.Int64Range(0, 200).Draw(t, "sent")
		admitted := min(sent, limit+rapid.Int64Range(0, 5).Draw(t, "overshoot"))
		for _, count := range []int64{admitted, sent} {
			if got := computeDemandWithLimit(count, limit, sent-admitted); got > sent || got < sent-5 {
				t.Fatalf("computeDemandWithLimit(%d) = %d, expected %d to %d", count, got, sent-5, sent)
			}
			if sent == admitted {
				continue // an hour without violations has no other demand than its count
			}
			maxDemand := max(sent, count+1) // exceeds sent by 1 only if count includes the violations
			if got := computeDemandWithoutLimit(count, sent-admitted); got > maxDemand || got <= count {
				t.Fatalf("computeDemandWithoutLimit(%d) = %d, expected %d to %d", count, got, count+1, maxDemand)
			}
		}
	})
}

func TestTraffic_SummariesAndCallers_AggregateDemand(t *testing.T) {
	ann, bob, one := rulegen.Users[0], rulegen.Users[1], noon.Add(time.Hour)
	traffic := Traffic{
		Rules: map[string]ratelimit.Rule{
			"all": {
				ID:       "all",
				Endpoint: rulegen.Incidents,
				Limit:    500,
				Active:   true,
				Audience: rulegen.Audiences[0],
				Audit:    ratelimit.Audit{UpdatedAt: noon},
			},
			"own": {
				ID:       "own",
				Endpoint: rulegen.Incidents,
				Limit:    900,
				Active:   true,
				Audience: ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: bob},
			},
		},
		Counts: newCounts(
			Count{"all", ann, noon, 512}, Count{"all", ann, one, 7},
			Count{"all", bob, noon, 100}, Count{"own", bob, noon, 600}, Count{"deleted", bob, noon, 1},
		),
		HourlyViolations:    newCounts(Count{"all", ann, noon, 1200}),
		UncountedViolations: []ViolationTotal{{"all", rulegen.UserWithoutRule, 5, TimeRange{noon, noon}}},
		ViolationTotals: []ViolationTotal{
			{"all", ann, 1200, TimeRange{noon, noon}},
			{"all", rulegen.UserWithoutRule, 5, TimeRange{noon, noon}},
		},
	}

	summary := traffic.SummarizeByRule()["all"]
	if summary.Peak.Requests != 512 || summary.PeakDemand != 1700 || summary.Violations != 1205 {
		t.Errorf("SummarizeByRule() = %+v, expected peak 512, demand 1700 and 1205 violations", summary)
	}

	var got []string
	for _, c := range traffic.ListCallers(traffic.CurrentHour(one.Add(time.Minute))) {
		figures := []int64{c.CurrentRequests, c.Peak.Requests, c.PeakDemand, c.Violations}
		got = append(got, fmt.Sprintln(c.User.Name, c.Rule.ID, figures))
	}
	expected := []string{
		"ann all [7 512 1700 1200]\n",
		"unlisted all [0 0 505 5]\n",
		"bob own [0 700 700 0]\n",
		"bob deleted [0 1 1 0]\n",
	}
	if !slices.Equal(got, expected) {
		t.Errorf("ListCallers() = %q, expected %q", got, expected)
	}
}

func TestCurrentHour_HalfHourClock_AlignsToLatestCount(t *testing.T) {
	counted := time.Date(2030, 1, 1, 9, 30, 0, 0, time.UTC)
	traffic := Traffic{Counts: NewHourlyCounts()}
	traffic.Counts.Add(Count{RuleID: "r", User: ratelimit.Principal{ID: "u"}, Hour: counted, Requests: 1})
	if got := traffic.CurrentHour(counted.Add(160 * time.Minute)); !got.Equal(counted.Add(2 * time.Hour)) {
		t.Errorf("CurrentHour() = %s, expected %s", got, counted.Add(2*time.Hour))
	}
}

func TestListCallers_HalfHourClock_ReportsRuleOfLatestViolation(t *testing.T) {
	user, hour := ratelimit.Principal{ID: "u"}, noon.Add(30*time.Minute)
	occurredAt := hour.Add(10 * time.Minute)
	traffic := Traffic{
		Rules: map[string]ratelimit.Rule{
			"all": {
				ID:       "all",
				Endpoint: rulegen.Incidents,
				Active:   true,
				Audience: ratelimit.Audience{Kind: ratelimit.AllUsers},
			},
			"role": {
				ID:       "role",
				Endpoint: rulegen.Incidents,
				Active:   true,
				Audience: ratelimit.Audience{Kind: ratelimit.UsersWithRole, Principal: ratelimit.Principal{ID: "r"}},
			},
		},
		Counts:           newCounts(Count{"all", user, hour, 5}),
		HourlyViolations: NewHourlyCounts(),
		ViolationTotals:  []ViolationTotal{{"role", user, 1, TimeRange{occurredAt, occurredAt}}},
	}
	if got := traffic.ListCallers(hour)[0].Rule.ID; got != "role" {
		t.Errorf("ListCallers()[0].Rule.ID = %q, expected %q", got, "role")
	}
}
