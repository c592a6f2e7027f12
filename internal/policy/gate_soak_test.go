package policy

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var (
	soakDays = flag.Int("soak.days", 42, "the number of days of traffic in the gate's soak test, at most 100")
	soakSeed = flag.Uint64("soak.seed", 1, "the seed of the soak tests")
)

// gateSoakUsers lists the users who send requests, and the days on which they do.
var gateSoakUsers = []struct {
	name       string
	roles      []string
	isActiveOn func(time.Time) bool
}{
	{"daily", nil, func(time.Time) bool { return true }},
	{"agent", []string{"itil"}, func(now time.Time) bool { return now.Day()%2 == 0 }},
	{"weekly", []string{"itil", "import_admin"}, func(now time.Time) bool { return now.Weekday() == time.Sunday }},
	{"monthly", nil, func(now time.Time) bool { return now.Add(usage.Day).Day() == 1 }},
	{"unmanaged", nil, func(now time.Time) bool { return now.Day()%3 == 0 }},
}

// userEndpoint identifies one user's traffic on one endpoint.
type userEndpoint struct{ user, endpoint string }

// hourlyPeaks holds the maximum number of requests in one hour.
type hourlyPeaks map[userEndpoint]int64

func (p hourlyPeaks) merge(other hourlyPeaks) {
	for key, requests := range other {
		p[key] = max(p[key], requests)
	}
}

// gateSoak is an oracle for the gate. The demand that the gate uses must be at least what the instance's rows showed
// whenever the provider read them, and at most what the users sent.
type gateSoak struct {
	*testEnv
	random   *rand.Rand
	resource *testResource

	applied map[string]limits // by endpoint
	// unmanagedLimit is the limit of the unmanaged user's rule on incidents, or 0 if there is none.
	unmanagedLimit int64
	sent, recorded hourlyPeaks
	erased         map[time.Time]hourlyPeaks // by the hour of the counts

	changeCount, throttledCount int
	// storedDemandCount is the number of throttled users whom only the history or the erased demand could show.
	storedDemandCount int
}

func TestSoak_RandomTrafficAndChanges_GateMatchesOracle(t *testing.T) {
	t.Parallel()
	for i, quirks := range []simulator.Quirks{
		{Retention: simulator.PurgeByAge, DeletesTrafficWithRule: true, ExcludesViolationsFromCounts: true},
		{Retention: simulator.PurgeAtMidnight, CountsPerNode: true},
	} {
		t.Run(fmt.Sprint("instance ", i), func(t *testing.T) {
			t.Parallel()
			s := &gateSoak{
				testEnv: newTestEnv(t, quirks), random: rand.New(rand.NewPCG(*soakSeed, uint64(i))),
				sent: hourlyPeaks{}, recorded: hourlyPeaks{}, erased: map[time.Time]hourlyPeaks{},
			}
			for _, user := range gateSoakUsers {
				s.AddUser(user.name, user.roles...)
			}
			s.resource = s.newResource()
			s.recordTraffic()
			s.changePolicy()
			for step := 0; step < 2**soakDays && !t.Failed(); step++ {
				s.advanceHalfDay()
				if step == *soakDays {
					s.SimulateClone()
				}
			}
			t.Logf("seed %d: %d days, %d changes, %d throttled users, %d of them only in stored demand",
				*soakSeed, *soakDays, s.changeCount, s.throttledCount, s.storedDemandCount)
			if s.storedDemandCount == 0 {
				t.Error("storedDemandCount = 0, expected some verdict to require stored demand")
			}
		})
	}
}

func (s *gateSoak) advanceHalfDay() {
	s.clock.Set(s.clock.Now().Truncate(time.Hour).Add(usage.Day / 2))
	s.PurgeExpiredRows()
	for _, user := range gateSoakUsers {
		for _, endpoint := range []string{incidents, problems} {
			if user.isActiveOn(s.clock.Now()) {
				requests := 1 + s.random.IntN(100)
				s.SimulateRequests(user.name, path.Base(endpoint), requests)
				s.sent.merge(hourlyPeaks{{user.name, endpoint}: int64(requests)})
			}
		}
	}
	recordPercent := 60
	if s.clock.Now().Sub(s.history.RecordedAt) > 2*usage.Day {
		recordPercent = 100 // an out-of-date history would fail every reduction
	}
	for _, event := range []struct {
		percent int
		run     func()
	}{{recordPercent, s.recordTraffic}, {20, s.changeUnmanagedRule}, {50, s.changePolicy}} {
		s.clock.Advance(time.Minute)
		if s.random.IntN(100) < event.percent {
			event.run()
		}
	}
}

// recordTraffic updates the history, and passes it through its stored format.
func (s *gateSoak) recordTraffic() {
	s.recordHistory()
	encoded, err := history.Encode(s.history)
	fixture.RequireNoError(s.t, err)
	s.history, err = history.Decode(encoded)
	fixture.RequireNoError(s.t, err)
	s.recorded.merge(s.readVisibleDemand())
}

func (s *gateSoak) changeUnmanagedRule() {
	hadRule := s.unmanagedLimit > 0
	switch s.unmanagedLimit = 30 * s.random.Int64N(4); {
	case hadRule && s.unmanagedLimit > 0:
		s.editRule(incidents, "unmanaged", s.unmanagedLimit)
	case hadRule:
		s.DeleteRow(rulesTable, s.findRule(incidents, "unmanaged").ID())
	case s.unmanagedLimit > 0:
		s.addRule(incidents, "unmanaged", s.unmanagedLimit)
	}
}

// sumCountsByHour returns the totals of the count rows whose rule still exists.
func (s *gateSoak) sumCountsByHour() map[time.Time]hourlyPeaks {
	totals := map[time.Time]hourlyPeaks{}
	for _, count := range s.ListRows(simulator.CountsTable, nil) {
		if endpoint := s.getColumn(rulesTable, count["rate_limit_rule"], "rest_api_resource"); endpoint != "?" {
			hour, _ := time.Parse(time.DateTime, count["count_start"])
			requests, _ := strconv.ParseInt(count["request_count"], 10, 64)
			if totals[hour] == nil {
				totals[hour] = hourlyPeaks{}
			}
			user := s.getColumn(simulator.UsersTable, count["user"], "user_name")
			totals[hour][userEndpoint{user, endpoint}] += requests
		}
	}
	return totals
}

// readVisibleDemand returns the demand that the current rows prove: each count, and the limit plus 1 for a user whose
// first violation under a rule is later than the rule's last update.
func (s *gateSoak) readVisibleDemand() hourlyPeaks {
	visible := hourlyPeaks{}
	for _, totals := range s.sumCountsByHour() {
		visible.merge(totals)
	}
	firstViolations := map[[2]string]string{} // by rule and user
	for _, violation := range s.ListRows(simulator.ViolationsTable, nil) {
		key, createdAt := [2]string{violation["rate_limit_rule"], violation["user"]}, violation["sys_created_on"]
		firstViolations[key] = min(createdAt, cmp.Or(firstViolations[key], createdAt))
	}
	for key, createdAt := range firstViolations {
		for _, rule := range s.ListRows(rulesTable, row{"sys_id": key[0]}) {
			if limit, _ := strconv.ParseInt(rule["requests"], 10, 64); createdAt > rule["sys_updated_on"] {
				user := s.getColumn(simulator.UsersTable, key[1], "user_name")
				visible.merge(hourlyPeaks{{user, rule["rest_api_resource"]}: limit + 1})
			}
		}
	}
	return visible
}

var suggestedEntryPattern = regexp.MustCompile(`(\w+) = (\d+)`)

// changePolicy plans random limits and applies them. If the gate fails, it applies them with the suggested
// accept_throttling half of the time.
func (s *gateSoak) changePolicy() {
	audiences := []string{"*", "role:itil", "role:import_admin", "daily", "weekly"}
	entries, override := generateLimits(s.random, audiences...), generateLimits(s.random, audiences...)
	entries["*"] = 10 * (1 + s.random.Int64N(12))
	planned := map[string]limits{incidents: entries, problems: maps.Clone(entries)}
	maps.Copy(planned[problems], override)
	config := newConfig(entries, incidents, problems).withOverride(problems, override).withUnmanaged("unman*")

	countsBefore, plan := s.sumCountsByHour(), s.resource.plan(config)
	throttled := map[userEndpoint]bool{}
	for _, impact := range plan.verdict.Rows {
		if impact.IsThrottled {
			throttled[userEndpoint{impact.User, impact.Endpoint}] = true
		}
	}
	if plan.hasFailed() != (len(throttled) > 0) {
		s.t.Fatalf("hasFailed() = %t, with the throttled users %v:\n%s", plan.hasFailed(), throttled, plan)
	}
	s.checkVerdict(planned, throttled)
	if plan.hasFailed() {
		if s.random.IntN(2) == 0 {
			return
		}
		config.Accepted = limits{}
		suggestion := regexp.MustCompile(`accept_throttling = .*`).FindString(plan.String())
		for _, entry := range suggestedEntryPattern.FindAllStringSubmatch(suggestion, -1) {
			config.Accepted[entry[1]], _ = strconv.ParseInt(entry[2], 10, 64)
		}
		plan = s.resource.plan(config)
	}
	plan.apply().requireSuccess()
	s.applied = planned
	s.recordErasedCounts(countsBefore)
	for endpoint := range planned {
		var expected []string
		for audience, limit := range s.addUnmanagedLimit(planned, endpoint) {
			expected = append(expected, fmt.Sprint(audience, "=", limit))
		}
		slices.Sort(expected)
		s.assertRules(endpoint, strings.Join(expected, " "))
	}
}

// addUnmanagedLimit returns a copy of the limits on endpoint in byEndpoint, with the unmanaged user's rule.
func (s *gateSoak) addUnmanagedLimit(byEndpoint map[string]limits, endpoint string) limits {
	entries := maps.Collect(maps.All(byEndpoint[endpoint]))
	if endpoint == incidents && s.unmanagedLimit > 0 {
		entries["unmanaged"] = s.unmanagedLimit
	}
	return entries
}

// checkVerdict fails the test if throttled omits a user whose known demand exceeds a reduced limit in planned, or has
// one whose real demand does not.
func (s *gateSoak) checkVerdict(planned map[string]limits, throttled map[userEndpoint]bool) {
	visible := s.readVisibleDemand()
	known := maps.Clone(visible)
	known.merge(s.recorded)
	for hour, erased := range s.erased {
		if s.clock.Now().Sub(hour) < 14*usage.Day {
			known.merge(erased)
		}
	}
	s.changeCount++
	for _, user := range gateSoakUsers {
		for endpoint := range planned {
			key := userEndpoint{user.name, endpoint}
			oldLimit := computeEffectiveLimit(s.addUnmanagedLimit(s.applied, endpoint), user.name, user.roles)
			newLimit := computeEffectiveLimit(s.addUnmanagedLimit(planned, endpoint), user.name, user.roles)
			isThrottledAt := func(demand int64) bool { return newLimit < oldLimit && newLimit < demand }
			if (isThrottledAt(known[key]) && !throttled[key]) || (throttled[key] && !isThrottledAt(s.sent[key])) {
				s.t.Errorf("at %s, throttled[%v] = %t for limits %d and %d, real demand %d and known demand %d",
					s.clock.Now(), key, throttled[key], oldLimit, newLimit, s.sent[key], known[key])
			}
			if throttled[key] {
				s.throttledCount++
				if !isThrottledAt(visible[key]) {
					s.storedDemandCount++
				}
			}
		}
	}
}

// recordErasedCounts adds to s.erased the totals in before that the instance no longer has.
func (s *gateSoak) recordErasedCounts(before map[time.Time]hourlyPeaks) {
	after := s.sumCountsByHour()
	for hour, totals := range before {
		maps.DeleteFunc(totals, func(key userEndpoint, requests int64) bool { return after[hour][key] == requests })
		totals.merge(s.erased[hour])
		s.erased[hour] = totals
	}
}
