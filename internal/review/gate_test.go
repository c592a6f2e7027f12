package review

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

type limits = map[ratelimit.Audience]int64

// newPolicyChange returns a change from the fake's rules on incidents to the planned limits.
func (f *fakeInstance) newPolicyChange(planned limits) reconcile.PolicyChange {
	endpoints := []ratelimit.Endpoint{incidents}
	change := reconcile.PolicyChange{
		Applied: reconcile.Policy{Endpoints: endpoints},
		Planned: reconcile.Policy{Endpoints: endpoints},
	}
	change.Actual = reconcile.RulesByEndpoint{incidents.Canonical: f.rules}
	for audience, requests := range planned {
		change.Planned.Limits = append(change.Planned.Limits, reconcile.Limit{Audience: audience, Requests: requests})
	}
	return change
}

func (f *fakeInstance) reviewPolicy(t *testing.T, planned limits, gate GateConfig) []Finding {
	t.Helper()
	findings, _ := New(f).ReviewPolicy(t.Context(), f.newPolicyChange(planned), gate)
	return findings
}

const (
	policySubject = "The policy for GET /now/v2/table/incident "
	passSummary   = policySubject + "reduces limits, and throttles no recorded caller"
)

func TestGate_ThrottledUsers_SortedWithSuggestedAcceptance(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("all", allUsers, 1000)
	f.seedCounts("ann", 200)
	f.seedCounts("b.${ob}", 900)
	f.seedCounts("exempt", 950)
	f.seedCounts("quiet", 100)
	assertFindings(
		t,
		f.reviewPolicy(
			t,
			limits{allUsers: 100, userAudience("exempt"): 5000},
			GateConfig{Accepted: map[string]int64{"old": 7}},
		),
		"Error: "+policySubject+"would throttle 2 users"+
			"|USER ENDPOINT PEAK HOUR OLD LIMIT NEW LIMIT b.${ob} GET /now/v2/table/incident 900 "+
			"2030-01-01T12:00:00Z 1000 100 ann "+
			`|accept_throttling = { ann = 100, "b.$${ob}" = 100, old = 7 }`,
	)
}

func TestGate_Acceptance_AppliesDownToItsLimit(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("all", allUsers, 1000)
	f.seedCounts("ann", 200)
	acceptance := GateConfig{Accepted: map[string]int64{" ANN": 50}}
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 50}, acceptance),
		policySubject+"will throttle 1 user|ann GET|accept_throttling",
	)
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 49}, acceptance),
		"Error: "+policySubject+`would throttle|{ " ANN" = 49 }`,
	)
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 1}, GateConfig{WarnOnly: true}),
		policySubject+"will throttle 1 user|ann GET|on_throttle",
	)
}

func TestGate_UnreadableTraffic_FailsOnlyReductions(t *testing.T) {
	f := &fakeInstance{trafficErr: errors.New("denied")}
	f.addRule("all", allUsers, 1000)
	assertFindings(t, f.reviewPolicy(t, limits{allUsers: 2000, userAudience("ann"): 1000}, GateConfig{}))
	if f.trafficReadCount > 0 {
		t.Errorf("traffic reads = %d, expected 0", f.trafficReadCount)
	}
	assertFindings(
		t,
		f.reviewPolicy(t, limits{}, GateConfig{}),
		"Plan review skipped the check for users left with no limit",
	)
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 999}, GateConfig{}),
		`Error: Unable to determine which users|on_throttle = "warn"|plan_review = false`,
	)
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 999}, GateConfig{WarnOnly: true}),
		"Plan review skipped the check for throttled users",
	)
}

func TestGate_UnknownImpact_Warns(t *testing.T) {
	f := &fakeInstance{}
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 5}, GateConfig{}),
		"Impact of a new limit is unknown|no counts",
	)
	f.addRule("all", allUsers, 1000)
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 5}, GateConfig{}),
		passSummary+"|No active user whose limit decreases|24 hours observed|weekly job",
	)

	f.seedCounts("root", 500, "admin")
	for _, name := range []string{"itil", "public"} {
		assertFindings(
			t,
			f.reviewPolicy(t, limits{allUsers: 1000, roleAudience(name): 10}, GateConfig{}),
			passSummary,
			policySubject+"depends on how the instance matches roles|root: peak 500",
		)
	}
	assertFindings(
		t,
		f.reviewPolicy(t, limits{}, GateConfig{}),
		policySubject+"leaves 1 user with no limit|root: peak 500",
	)
}

func TestGate_Pass_ListsClosestCallersAndEvidence(t *testing.T) {
	f := &fakeInstance{history: usage.NewHistory("host")}
	f.addRule("all", allUsers, 1000)
	for i := range 8 {
		f.seedCounts(fmt.Sprint("u", i), int64(10+i))
	}
	f.seedCounts("raised", 99)
	f.seedCounts("small", 9)
	f.history.RecordedAt = noon.Add(-3 * usage.Day)
	observed := usage.Period{From: noon.Add(-37 * usage.Day).Unix(), To: f.history.RecordedAt.Unix()}
	f.history.Observed[usage.ObservationKey{Endpoint: incidents.Canonical}] = usage.Periods{observed}

	change := f.newPolicyChange(limits{allUsers: 100, userAudience("small"): 10, userAudience("raised"): 1001})
	findings, verdict := New(f).ReviewPolicy(t.Context(), change, GateConfig{})
	assertFindings(t, findings, passSummary+"|840 hours (35 days) observed|last recorded over a day ago")
	var users []string
	for _, row := range verdict.Rows {
		users = append(users, row.User)
	}
	if actual, expected := fmt.Sprint(users), "[small u7 u6 u5 u4]"; actual != expected {
		t.Errorf("users in Rows = %s, expected %s", actual, expected)
	}
	if verdict.Outcome != Passed || verdict.HoursObserved != 840 {
		t.Errorf("verdict = %+v, expected Passed with 840 hours observed", verdict)
	}
	if strings.Contains(findings[0].Detail, "weekly") {
		t.Errorf("Detail = %q, expected no hint about weekly jobs", findings[0].Detail)
	}
}

func TestGate_InsufficientEvidence_FailsUnlessAccepted(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("all", allUsers, 1000)
	const insufficient = policySubject + "has insufficient evidence|24 hours"
	userReduction := limits{allUsers: 1000, userAudience("ann"): 1}
	acceptance := func(key string) GateConfig {
		return GateConfig{MinEvidenceDays: 2, Accepted: map[string]int64{key: 1}}
	}
	assertFindings(t, f.reviewPolicy(t, limits{allUsers: 5}, GateConfig{MinEvidenceDays: 1}), passSummary)
	assertFindings(t, f.reviewPolicy(t, limits{allUsers: 5}, acceptance("ann")), "Error: "+insufficient)
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 5}, GateConfig{MinEvidenceDays: 2, WarnOnly: true}),
		insufficient,
		passSummary,
	)
	assertFindings(t, f.reviewPolicy(t, userReduction, acceptance("bob")), "Error: "+insufficient)
	assertFindings(t, f.reviewPolicy(t, userReduction, acceptance("ann")), passSummary)
	assertFindings(t, f.reviewPolicy(t, limits{allUsers: 5}, acceptance("*")), passSummary)
	assertFindings(
		t,
		new(fakeInstance).reviewPolicy(t, limits{allUsers: ratelimit.MaxLimit}, GateConfig{MinEvidenceDays: 2}),
	)
}

func TestGate_UnchangedAcceptance_AppliesOnlyToEqualLimit(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("all", allUsers, 5000)
	f.seedCounts("ann", 800)
	unchanged := func(key string, number int64) GateConfig {
		return GateConfig{Accepted: map[string]int64{key: number}, AppliedAccepted: map[string]int64{key: number}}
	}
	const throttles = "Error: " + policySubject + "would throttle|"
	const obsolete = policySubject + "has obsolete " +
		"acceptances|"
	assertFindings(t, f.reviewPolicy(t, limits{allUsers: 100}, unchanged("ann", 100)), policySubject+"will throttle")
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 100}, unchanged("ann", 1)),
		throttles+"{ ann = 100 }",
		obsolete+"ann = 1",
	)
	assertFindings(
		t,
		f.reviewPolicy(t, limits{allUsers: 100}, unchanged("*", 100)),
		throttles+`{ "*" = 100, ann = 100 }`,
		obsolete+`"*" = 100`,
	)
	assertFindings(t, f.reviewPolicy(t, limits{allUsers: 9000}, unchanged("ann", 1)), obsolete+"ann = 1")

	bySysID := GateConfig{Accepted: map[string]int64{"ann-id": 1}, AppliedAccepted: map[string]int64{"ANN": 1}}
	assertFindings(t, f.reviewPolicy(t, limits{allUsers: 100}, bySysID), throttles+`{ "ann-id" = 100 }`)
}

func TestGate_SuggestedAcceptance_PassesAndIsBounded(t *testing.T) {
	entry := regexp.MustCompile(`"?([\w*-]+)"? = (\d+)`)
	rapid.Check(t, func(t *rapid.T) {
		f := &fakeInstance{}
		f.addRule("all", allUsers, 5000)
		for i := range rapid.SampledFrom([]int{1, 2, 3, 3, 3, 60, 250}).Draw(t, "users") {
			f.seedCounts(fmt.Sprint(strings.Repeat("u", i%110), i), 800)
		}
		if rapid.Bool().Draw(t, "hasCountWithoutUser") {
			f.peaks = append(f.peaks, usage.Peak{Hour: noon, Requests: 800})
		}
		numbers := rapid.MapOf(rapid.SampledFrom([]string{"0", "0-id", "u1", "*"}), rapid.Int64Range(1, 3))
		gate := GateConfig{Accepted: numbers.Draw(t, "accepted"), AppliedAccepted: numbers.Draw(t, "before")}
		change := f.newPolicyChange(limits{allUsers: 2, userAudience("u1"): rapid.Int64Range(1, 3).Draw(t, "own")})

		findings, _ := New(f).RunGate(t.Context(), change, gate)
		if len(findings) == 0 {
			return
		}
		_, line, _ := strings.Cut(findings[0].Detail, "accept_throttling = ")
		gate.Accepted = map[string]int64{}
		for _, match := range entry.FindAllStringSubmatch(line, -1) {
			gate.Accepted[match[1]], _ = strconv.ParseInt(match[2], 10, 64)
		}
		if size := len(findings[0].Detail); size > 25_000 {
			t.Fatalf("len(Detail) = %d, expected at most 25000", size)
		}
		if remaining, _ := New(f).RunGate(t.Context(), change, gate); len(remaining) > 0 {
			t.Fatalf("RunGate() with %s = %+v, expected no errors", line, remaining)
		}
	})
}
