package review

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func (f *fakeInstance) reviewRules(t *testing.T, changes ...RuleChange) []Finding {
	t.Helper()
	reviewer := New(f)
	var findings []Finding
	for _, change := range changes {
		findings = append(findings, reviewer.ReviewRule(t.Context(), change)...)
	}
	return findings
}

func TestReviewRule_Reduction_WarnsOfPossibleThrottling(t *testing.T) {
	f := &fakeInstance{}
	all := f.addRule("all", allUsers, 1000)
	f.seedCounts("ann", 800)
	assertFindings(t, f.reviewRules(t, newLimitUpdate(all, 10)),
		`Rule "all" may throttle 1 user|ann: peak 800 at 2030-01-01T12:00:00Z, limit 10|Another rule in this same plan`)
	assertFindings(t, f.reviewRules(t, newLimitUpdate(all, 800)))
}

func TestReviewRule_Increase_ReadsNoTraffic(t *testing.T) {
	f := &fakeInstance{}
	all := f.addRule("all", allUsers, 100)
	f.seedCounts("ann", 800)
	assertFindings(t, f.reviewRules(t, newLimitUpdate(all, 200)))
	if f.trafficReadCount > 0 {
		t.Errorf("traffic reads = %d, expected 0", f.trafficReadCount)
	}
}

func TestReviewRule_FewCounts_WarnsOfCoverage(t *testing.T) {
	f := &fakeInstance{}
	reduction := newLimitUpdate(f.addRule("all", allUsers, 10_000), 1)
	assertFindings(t, f.reviewRules(t, reduction), "Insufficient recorded traffic|has no counts")

	f.peaks = []usage.Peak{
		{User: newPrincipal("ann"), Hour: noon, Requests: 1},
	}
	assertFindings(
		t,
		f.reviewRules(t, reduction),
		"Insufficient recorded traffic|only the hour that starts at 2030-01-01T12:00:00Z",
	)
}

func TestReviewRule_LastRuleDeleted_WarnsOfUnlimitedUser(t *testing.T) {
	f := &fakeInstance{}
	removal := RuleChange{Before: f.addRule("own", userAudience("ann"), 1000)}
	f.seedCounts("ann", 800)
	assertFindings(
		t,
		f.reviewRules(t, removal),
		`Removing rule "own" may leave 1 user with no limit|ann: peak 800|also deletes its counts`,
	)

	f.hiddenEndpoints = []string{incidents.Canonical}
	assertFindings(
		t,
		f.reviewRules(t, removal),
		"Unable to determine the impact because a rule on GET /now/v2/table/incident is hidden",
	)
}

func TestReviewRule_NewLimit_HintsOnlyBelowThreshold(t *testing.T) {
	reviewCreate := func(limit int64) []Finding {
		return new(fakeInstance).reviewRules(t, RuleChange{After: newPlannedRule("a", allUsers, limit)})
	}
	assertFindings(t, reviewCreate(100), "Impact of a new limit is unknown|start with a high limit")
	assertFindings(t, reviewCreate(ratelimit.MaxLimit))
	if detail := reviewCreate(highLimitThreshold)[0].Detail; strings.Contains(detail, "high limit") {
		t.Errorf("Detail = %q, expected no hint to start with a high limit", detail)
	}
}

func TestReviewRule_NameInUse_WarnsOnce(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("a", userAudience("ann"), 100)
	const nameConflict = `The name "a" is already used|If that rule is tainted|Otherwise`
	assertFindings(t, f.reviewRules(t, RuleChange{After: newPlannedRule("a", userAudience("ann"), 100)}), nameConflict)
	typo := ratelimit.Audience{Kind: ratelimit.SingleUser, Name: "typo"}
	assertFindings(
		t,
		f.reviewRules(t, RuleChange{After: newPlannedRule("a", typo, 100)}),
		`The user "typo" does not exist`,
		nameConflict,
	)
}

func TestReviewRule_SameMissingUser_WarnsOnce(t *testing.T) {
	var changes []RuleChange
	for i := range 56 {
		rule := newPlannedRule(
			fmt.Sprint(i),
			ratelimit.Audience{Kind: ratelimit.SingleUser, Name: "typo"},
			5,
		)
		rule.Endpoint = ratelimit.ParseStoredEndpoint(fmt.Sprint("GET /now/table/u_", i))
		changes = append(changes, RuleChange{After: rule})
	}
	assertFindings(t, new(fakeInstance).reviewRules(t, changes...), `The user "typo" does not exist`)
}

func TestCheckDuplicates_ExistingDuplicate_WarnsOnce(t *testing.T) {
	f := &fakeInstance{}
	managed := f.addRule("ours", userAudience("ann"), 100)
	f.addRule("manual", userAudience("ann"), 5)
	reviewer := New(f)
	findings := slices.Concat(
		reviewer.CheckDuplicates(t.Context(), *managed),
		reviewer.ReviewRule(t.Context(), newLimitUpdate(managed, 9000)),
	)
	assertFindings(t, findings, `Rule "ours" (sys_id rule-0) has a duplicate|"manual" (sys_id rule-1), limit 5`)
}

func TestReviewRule_PublicRole_ThrottlesGuest(t *testing.T) {
	f := &fakeInstance{}
	public := f.addRule("anonymous", roleAudience("public"), 1000)
	f.seedCounts("guest", 150)
	assertFindings(
		t,
		f.reviewRules(t, newLimitUpdate(public, 100)),
		`Rule "anonymous" may throttle 1 user|guest: peak 150`,
	)
}

var sampleAudiences = []ratelimit.Audience{
	allUsers,
	roleAudience("itil"),
	roleAudience("import"),
	userAudience("ann"),
	userAudience("bob"),
}

func drawRule(t *rapid.T, id int) ratelimit.Rule {
	return ratelimit.Rule{
		ID:       fmt.Sprint(id),
		Name:     fmt.Sprint("rule ", id),
		Endpoint: rapid.SampledFrom([]ratelimit.Endpoint{incidents, incidents, problems}).Draw(t, "endpoint"),
		Limit:    rapid.Int64Range(1, 6).Draw(t, "limit"),
		Active:   rapid.IntRange(0, 4).Draw(t, "active") < 4,
		Audience: rapid.SampledFrom(sampleAudiences).Draw(t, "audience"),
	}
}

func TestReviewRule_AnyPlanOrder_ReportsThrottledUser(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := &fakeInstance{}
		for i := range rapid.IntRange(0, 8).Draw(t, "rules") {
			f.rules = append(f.rules, drawRule(t, i))
		}
		var changes []RuleChange
		for i := range len(f.rules) + 2 {
			var change RuleChange
			if i < len(f.rules) {
				change.Before = &f.rules[i]
			}
			action := rapid.SampledFrom([]string{"keep", "write", "delete"}).Draw(t, "action")
			if action == "write" {
				change.After = new(drawRule(t, i))
			}
			if action != "keep" && change.Before != change.After {
				changes = append(changes, change)
			}
		}
		roles := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"itil", "import"}), rapid.ID).Draw(t, "roles")
		f.seedCounts("ann", rapid.Int64Range(1, 7).Draw(t, "peak"), roles...)
		isThrottledBy := func(rules []ratelimit.Rule) bool {
			ann := ratelimit.User{Principal: newPrincipal("ann"), Roles: f.roles["ann-id"]}
			return f.peaks[0].Requests > rulegen.EffectiveLimit(rules, ann)
		}

		reviewer, rules, isReported := New(f), slices.Clone(f.rules), false
		for _, change := range rapid.Permutation(changes).Draw(t, "order") {
			rules = slices.DeleteFunc(rules, change.rule().IsSame)
			if change.After != nil {
				rules = append(rules, *change.After)
			}
			hasWarning := strings.Contains(fmt.Sprint(reviewer.ReviewRule(t.Context(), change)), "may throttle 1 user")
			if hasWarning && !isThrottledBy(rules) {
				t.Fatalf("ReviewRule(%+v) reports throttling, expected none", change)
			}
			isReported = isReported || hasWarning
		}
		hasCounts := slices.ContainsFunc(f.rules, func(rule ratelimit.Rule) bool { return rule.Endpoint == incidents })
		if hasCounts && isThrottledBy(rules) && !isThrottledBy(f.rules) && !isReported {
			t.Fatal("no finding reports throttling, expected one for ann")
		}
	})
}

func TestReviewRule_EachKindOfChange_AppliesPrecedence(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("all", allUsers, 100)
	admins := f.addRule("admins", roleAudience("import_admin"), 500)
	f.seedCounts("abel", 300, "import_admin", "itil")
	f.seedCounts("svc", 50)
	update := func(edit func(*rule)) RuleChange {
		change := newLimitUpdate(admins, admins.Limit)
		edit(change.After)
		return change
	}
	const fallsBack = ` may throttle 1 user|abel: peak 300 at 2030-01-01T12:00:00Z, limit 100 from "all"`
	for name, test := range map[string]struct {
		change   RuleChange
		expected []string
	}{
		"create": {
			RuleChange{After: newPlannedRule("new", roleAudience("itil"), 20)},
			[]string{`Rule "new" may throttle 1 user|abel: peak 300`},
		},
		"delete": {RuleChange{Before: admins}, []string{`Removing rule "admins"` + fallsBack}},
		"deactivate": {
			update(func(r *rule) { r.Active = false }),
			[]string{`Deactivating rule "admins"` + fallsBack},
		},
		"change role": {
			update(func(r *rule) { r.Audience = roleAudience("auditor") }),
			[]string{`Rule "admins"` + fallsBack},
		},
		"change endpoint": {
			update(func(r *rule) { r.Endpoint = problems }),
			[]string{`Rule "admins"` + fallsBack, "Impact of a new limit is unknown"},
		},
	} {
		t.Run(name, func(t *testing.T) { assertFindings(t, f.reviewRules(t, test.change), test.expected...) })
	}
}

func TestReviewRule_TwoChanges_ReportsCombinedImpact(t *testing.T) {
	f := &fakeInstance{}
	reduction := newLimitUpdate(f.addRule("all", allUsers, 1000), 100)
	deletion := RuleChange{Before: f.addRule("own", userAudience("ann"), 5000)}
	f.seedCounts("ann", 500)
	assertFindings(t, f.reviewRules(t, reduction))
	assertFindings(t, f.reviewRules(t, deletion))
	assertFindings(t, f.reviewRules(t, reduction, deletion), `Removing rule "own" may throttle 1 user|ann: peak 500`)
	assertFindings(t, f.reviewRules(t, deletion, reduction), `Rule "all" may throttle 1 user|ann: peak 500`)
}

func TestReviewRule_SameAudience_WarnsOfRedundancy(t *testing.T) {
	f := &fakeInstance{}
	f.addRule("existing", roleAudience("itil"), 100)
	assertFindings(t, f.reviewRules(t, RuleChange{After: newPlannedRule("a", roleAudience("itil"), 100)}),
		`Rule "a" is redundant|Rule "existing" (sys_id rule-0)`)
}

func TestReviewRule_SameMissingTable_WarnsOnce(t *testing.T) {
	var changes []RuleChange
	for _, name := range []string{"ann", "bob", "cy"} {
		planned := newPlannedRule(name, userAudience(name), 5)
		planned.Endpoint = ratelimit.ParseStoredEndpoint("GET /now/table/typo")
		changes = append(changes, RuleChange{After: planned})
	}
	assertFindings(t, new(fakeInstance).reviewRules(t, changes...), `The table "typo" does not exist`)
}
