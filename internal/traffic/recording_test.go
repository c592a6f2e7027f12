package traffic

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const problems = "GET /now/v2/table/problem"

// recorderEnv is an instance with a manual clock and one rule, and the history that is recorded from it.
type recorderEnv struct {
	*fixture.Instance
	t              *testing.T
	clock          *simulator.Clock
	history        *usage.History
	ruleID, userID string
}

// newRecorderEnv returns an environment at noon whose rule limits all users to 50 requests on incidents.
func newRecorderEnv(t *testing.T, quirks simulator.Quirks) *recorderEnv {
	t.Helper()
	t.Parallel()
	clock := simulator.NewClock(noon.Add(-30 * usage.Day))
	f := fixture.NewWithOptions(t, simulator.Options{Quirks: quirks, Now: clock.Now})
	env := &recorderEnv{Instance: f, t: t, clock: clock, history: usage.NewHistory("host"), userID: f.UserID("itil")}
	env.ruleID = f.AddRule(row{"requests": "50"})
	clock.Set(noon)
	return env
}

func (env *recorderEnv) newReader() *Reader {
	return newTestReader(env.Instance).WithHistory(func() *usage.History { return env.history })
}

// record makes one recording, and encodes and decodes the history as Terraform state does.
func (env *recorderEnv) record() (unattributedUsers []ratelimit.Principal) {
	env.t.Helper()
	unattributedUsers, err := newTestReader(env.Instance).Record(env.t.Context(), env.history, 100*usage.Day)
	fixture.RequireNoError(env.t, err)
	env.history, err = history.Decode(env.encode())
	fixture.RequireNoError(env.t, err)
	return unattributedUsers
}

func (env *recorderEnv) encode() string {
	env.t.Helper()
	text, err := history.Encode(env.history)
	fixture.RequireNoError(env.t, err)
	return text
}

func (env *recorderEnv) addViolations(at time.Time, count int) {
	for range count {
		env.AddViolation(env.ruleID, env.userID, at)
	}
}

// deleteViolations deletes every violation, as a clone does.
func (env *recorderEnv) deleteViolations() {
	for _, violation := range env.ListRows(simulator.ViolationsTable, row{}) {
		env.DeleteRow(simulator.ViolationsTable, violation.ID())
	}
}

// assertDays compares the user's entries on endpoint to expected, each as "PEAK_HOUR demand violations limit".
func (env *recorderEnv) assertDays(endpoint string, expected ...string) {
	env.t.Helper()
	var actual []string
	for _, entry := range env.history.Demand[endpoint][env.userID].Days {
		limit := "unknown"
		if entry.HasLimit {
			limit = fmt.Sprint(entry.Limit)
		}
		hour := entry.PeakHour().Format("01-02T15:04")
		actual = append(actual, fmt.Sprintf("%s %d %d %s", hour, entry.Requests, entry.Violations, limit))
	}
	fixture.AssertEqual(env.t, "entries on "+endpoint, fmt.Sprintf("%q", actual), fmt.Sprintf("%q", expected))
}

func TestRecord_GrowingCaller_KeepsEveryDayWithViolationsAndLimit(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{Retention: simulator.PurgeByAge})
	for _, requests := range []int{10, 30, 80} {
		env.SimulateRequests("itil", "incident", requests)
		env.clock.Advance(time.Hour)
		env.SimulateRequests("itil", "incident", requests-5)
		env.record()
		env.clock.Advance(23 * time.Hour)
	}
	env.assertDays(incidents, "01-01T12:00 10 0 50", "01-02T12:00 30 0 50", "01-03T12:00 80 55 50")
}

func TestRecord_FirstRecording_SplitsOldViolationsByDayOnEveryInstanceKind(t *testing.T) {
	forEachInstanceKind(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		now := time.Now().UTC()
		env := &recorderEnv{Instance: f, t: t, history: usage.NewHistory("host"), userID: f.UserID("itil")}
		env.ruleID = f.AddRule(row{"requests": "50"})
		f.AddCount(env.ruleID, env.userID, now.Truncate(time.Hour).Add(-time.Hour), 1)
		today := usage.DateOf(now)
		env.addViolations((today - 3).Start().Add(-time.Second), 15)
		env.addViolations((today - 3).Start(), 12)
		env.record()
		env.record()
		days := env.history.Demand[incidents][env.userID].Days
		fixture.AssertEqual(t, "days", fmt.Sprint(days[0].Date(), days[1].Date()), fmt.Sprint(today-4, today-3))
		fixture.AssertEqual(t, "violations", [2]int64{days[0].Violations, days[1].Violations}, [2]int64{15, 12})
	})
}

func TestRecord_RandomSchedule_LosesAndDoublesNoViolation(t *testing.T) {
	steps := []time.Duration{0, 3 * time.Minute, 20 * time.Minute, time.Hour, 7 * time.Hour, 50 * time.Hour}
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			retention := []simulator.RetentionMode{simulator.PurgeByAge, simulator.NeverPurge}[seed%2]
			env := newRecorderEnv(t, simulator.Quirks{Retention: retention})
			env.PageSize = []int{10, 10, 5000}[seed%3]
			clock := usage.NewClock(noon.Add(time.Duration(seed/2%2) * 30 * time.Minute))
			env.AddCount(env.ruleID, env.userID, clock.TruncateToHour(noon), 1)
			env.record()

			expected := map[usage.Date]int64{}
			for range 16 {
				env.clock.Advance(steps[random.IntN(len(steps))])
				hour, count := clock.TruncateToHour(env.clock.Now()), 1+random.IntN(9)
				env.AddCount(env.ruleID, env.userID, hour, 50)
				env.addViolations(env.clock.Now(), count)
				expected[usage.DateOf(hour)] += int64(count)
				if random.IntN(2) == 0 {
					env.record()
					if random.IntN(4) == 0 {
						env.deleteViolations()
						env.clock.Advance(time.Hour)
					}
				}
			}
			env.record()
			before := env.encode()
			env.record()
			fixture.AssertEqual(t, "history after a repeated recording", env.encode(), before)

			actual := map[usage.Date]int64{}
			for _, entry := range env.history.Demand[incidents][env.userID].Days {
				if entry.Violations > 0 {
					actual[entry.Date()] = entry.Violations
				}
			}
			if !maps.Equal(actual, expected) {
				t.Errorf("violations by day = %v, expected %v", actual, expected)
			}
		})
	}
}

func TestRecord_OlderViolationsRecorded_QueriesOnlyRecentHours(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	for hoursAgo := range 14 * 24 {
		hour := noon.Add(-time.Duration(hoursAgo) * time.Hour)
		if env.addViolations(hour, 1); hoursAgo < 24 {
			env.AddCount(env.ruleID, env.userID, hour, 50)
		}
	}
	env.record()
	env.clock.Advance(time.Hour)
	env.SimulateRequests("itil", "incident", 51)
	requests := env.CaptureTraffic(func() { env.record() }).Filter("", simulator.AggregateAPI)
	fixture.AssertEqual(t, "aggregate requests", len(requests), 2+3) // both sides of the cursor, and three hours
}

func TestRecord_WrongDateHeader_DeletesAndObservesNothing(t *testing.T) {
	for _, skew := range []time.Duration{365 * usage.Day, 3 * usage.Day, -365 * usage.Day} {
		t.Run(skew.String(), func(t *testing.T) {
			env := newRecorderEnv(t, simulator.Quirks{})
			env.AddCount(env.ruleID, env.userID, noon.Add(-usage.Day), 40)
			env.AddCount(env.ruleID, env.userID, noon, 5)
			env.record()
			before := env.encode()

			env.clock.Advance(skew)
			env.record()
			fixture.AssertEqual(t, "recorded at", env.history.RecordedAt, noon)
			fixture.AssertEqual(t, "history", env.encode(), before)
		})
	}
}

func TestRecord_WrongDateHeaderAndNoCounts_RecoversAtNextRecording(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{Retention: simulator.PurgeByAge})
	env.SimulateRequests("itil", "incident", 40)
	env.record()
	env.clock.Advance(365 * usage.Day)
	env.record()
	env.assertDays(incidents, "01-01T12:00 40 0 50")
	fixture.AssertEqual(t, "observed hours", env.history.MergeObservedHours().Hours(), 1)

	env.clock.Set(noon.Add(usage.Day))
	env.SimulateRequests("itil", "incident", 51)
	env.record()
	env.assertDays(incidents, "01-01T12:00 40 0 50", "01-02T12:00 51 1 50")
	fixture.AssertEqual(t, "recorded at", env.history.RecordedAt, noon.Add(usage.Day))
}

func TestRecord_CountDatedInFuture_DeletesNothing(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	env.AddCount(env.ruleID, env.userID, noon, 40)
	env.AddCount(env.ruleID, env.UserID("admin"), noon.Add(365*usage.Day), 1)
	env.record()
	env.assertDays(incidents, "01-01T12:00 40 0 50")
}

func TestRecord_MissedRecordings_LeaveGapsAndExpire(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{Retention: simulator.PurgeByAge})
	for _, step := range []struct{ day, expectedHours int64 }{{0, 24}, {0, 24}, {1, 48}, {5, 72}, {101, 48}} {
		now := noon.Add(time.Duration(step.day) * usage.Day)
		env.clock.Set(now)
		env.AddCount(env.ruleID, env.userID, now.Add(-23*time.Hour), 1)
		env.AddCount(env.ruleID, env.userID, now, 1)
		env.record()
		description := fmt.Sprint("observed hours on day ", step.day)
		fixture.AssertEqual(t, description, env.history.MergeObservedHours().Hours(), step.expectedHours)
	}
}

func TestRecord_RuleDeleted_KeepsTrafficOnItsEndpoint(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	ruleID := env.AddRule(row{"type": "User", "user": env.userID, "requests": "5000"})
	env.record()
	env.SimulateRequests("itil", "incident", 4500)
	env.DeleteRow(simulator.RulesTable, ruleID)

	snapshots, err := env.newReader().GetSnapshots(t.Context(), []string{incidents}, allUsers)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "peak before the next recording", findPeakRequests(snapshots, env.userID), 4500)
	fixture.AssertEqual(t, "unattributed users", len(env.record()), 0)
	env.assertDays(incidents, "01-01T12:00 4500 0 unknown")
}

func TestRecord_RuleNeverListed_ReportsItsUsers(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	env.AddCount("deleted", env.userID, noon, 5)
	expected := []ratelimit.Principal{{ID: env.userID, Name: "itil"}}
	fixture.AssertEqual(t, "unattributed users", fmt.Sprint(env.record()), fmt.Sprint(expected))
	fixture.AssertEqual(t, "endpoints", len(env.history.Demand), 0)
}

func TestRecord_RuleMoved_KeepsTrafficOnOneEndpoint(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	env.SimulateRequests("itil", "incident", 20)
	env.record()
	env.clock.Advance(90 * time.Minute)
	env.SimulateRequests("itil", "incident", 45)
	env.UpdateRow(simulator.RulesTable, env.ruleID, row{"table": "problem", "rest_api_resource": problems})
	env.clock.Advance(time.Hour)
	env.SimulateRequests("itil", "problem", 7)
	for range 2 {
		env.record()
		env.assertDays(incidents, "01-01T13:00 45 0 50")
		env.assertDays(problems, "01-01T14:00 7 0 50")
		observed := env.history.Observed[usage.ObservationKey{Endpoint: problems}]
		fixture.AssertEqual(t, "hours observed on problems", observed.Hours(), 1)
	}

	traffic, err := env.newReader().ReadTraffic(t.Context(), Filter{})
	fixture.RequireNoError(t, err)
	peaks := map[string]int64{}
	for _, caller := range traffic.ListCallers(noon) {
		peaks[caller.Rule.Endpoint.Canonical] = caller.PeakDemand
	}
	if expected := (map[string]int64{incidents: 45, problems: 7}); !maps.Equal(peaks, expected) {
		t.Errorf("ListCallers() peaks = %v, expected %v", peaks, expected)
	}
}

func TestResolveHistoricalDemand_ViolationsInBothSources_CountsEachOnce(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{Retention: simulator.PurgeByAge})
	env.SimulateRequests("itil", "incident", 50+100)
	env.record()
	env.clock.Advance(20 * usage.Day)
	env.SimulateRequests("itil", "incident", 50+20)
	env.clock.Advance(usage.Day)
	env.SimulateRequests("itil", "incident", 50+3)
	env.record()
	env.clock.Advance(2 * time.Hour)
	env.SimulateRequests("itil", "incident", 50+4)

	ago := func(duration time.Duration) time.Time { return env.clock.Now().Add(-duration) }
	for name, c := range map[string]struct {
		filter   Filter
		expected int64
	}{
		"all":                       {Filter{}, 127},
		"last hour":                 {Filter{Since: ago(time.Hour)}, 4},
		"part of the last day":      {Filter{Since: ago(3 * time.Hour)}, 7},
		"last week":                 {Filter{Since: ago(7 * usage.Day)}, 27},
		"until an hour ago":         {Filter{Until: ago(time.Hour)}, 123},
		"part of a purged day":      {Filter{Since: noon.Add(-time.Hour), Until: noon.Add(time.Hour)}, 100},
		"between the busiest hours": {Filter{Since: noon.Add(time.Hour), Until: ago(2 * usage.Day)}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			reader := env.newReader()
			historical, err := reader.ResolveHistoricalDemand(t.Context(), env.history, c.filter)
			fixture.RequireNoError(t, err)
			traffic, err := reader.ReadTraffic(t.Context(), c.filter)
			fixture.RequireNoError(t, err)
			var byCaller, byRule int64
			for _, caller := range traffic.ListCallers(noon, historical...) {
				byCaller += caller.Violations
			}
			for _, summary := range traffic.SummarizeByRule(historical...) {
				byRule += summary.Violations
			}
			fixture.AssertEqual(t, "violations by caller", byCaller, c.expected)
			fixture.AssertEqual(t, "violations by rule", byRule, c.expected)
		})
	}
}

func TestReadTraffic_Exclusion_AffectsOnlyItsDays(t *testing.T) {
	for _, pageSize := range []int{10, 5000} {
		t.Run(fmt.Sprint("page size ", pageSize), func(t *testing.T) {
			env := newRecorderEnv(t, simulator.Quirks{})
			env.PageSize = pageSize
			env.addViolations(noon.Add(-5*usage.Day), 30)
			env.addViolations(noon.Add(-3*usage.Day), 120)
			env.AddCount(env.ruleID, env.userID, noon, 9)
			excluded, user := usage.DateOf(noon)-3, ratelimit.Principal{ID: env.userID}
			env.history.Exclusions = usage.Exclusions{{User: user, From: excluded, To: excluded}}

			traffic, err := env.newReader().ReadTraffic(t.Context(), Filter{})
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "peak demand", traffic.ListCallers(noon)[0].PeakDemand, 50+120)
			fixture.AssertEqual(t, "caller's sizing demand", traffic.ListCallers(noon)[0].SizingDemand, 50+30)
			fixture.AssertEqual(t, "rule's sizing demand", traffic.SummarizeByRule()[env.ruleID].SizingDemand, 50+30)
		})
	}
}

func TestResolveExclusions_UserDeletedAfterResolution_KeepsSysID(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	configured := usage.Exclusions{{User: ratelimit.Principal{Name: "ITIL"}}}
	resolved, err := env.newReader().ResolveExclusions(t.Context(), configured, nil)
	fixture.RequireNoError(t, err)
	env.DeleteRow(simulator.UsersTable, env.userID)

	resolved, err = env.newReader().ResolveExclusions(t.Context(), configured, resolved)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "sys_id", resolved[0].User.ID, env.userID)
	_, err = env.newReader().ResolveExclusions(t.Context(), configured, nil)
	fixture.AssertEqual(t, "a new exclusion is not found", ratelimit.IsNotFound(err), true)
}

func TestRecord_LimitIncreasedAfterViolations_KeepsRecordedDemandAndLimit(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	env.SimulateRequests("itil", "incident", 80)
	env.record()
	env.clock.Advance(2 * time.Hour)
	env.UpdateRow(simulator.RulesTable, env.ruleID, row{"requests": "500"})
	env.record()
	env.assertDays(incidents, "01-01T12:00 80 30 50")
}

func TestRecord_OneDateHeaderHoursAhead_ObservesNoFutureHour(t *testing.T) {
	env := newRecorderEnv(t, simulator.Quirks{})
	env.AddCount(env.ruleID, env.userID, noon, 5)
	reader := newTestReader(env.Instance)
	env.clock.Advance(usage.Day)
	_, _, err := reader.rules.ListVisibleRules(t.Context())
	fixture.RequireNoError(t, err)
	env.clock.Set(noon.Add(time.Minute))

	_, err = reader.Record(t.Context(), env.history, 100*usage.Day)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "observed hours", env.history.MergeObservedHours().Hours(), 1)
	fixture.AssertEqual(t, "recorded hour", env.history.RecordedAt.Truncate(time.Hour), noon)
}
