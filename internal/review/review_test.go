package review

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestMain(m *testing.M) { rulegen.RunSeeded(m) }

var (
	incidents = ratelimit.ParseStoredEndpoint("GET /now/v2/table/incident")
	problems  = ratelimit.ParseStoredEndpoint("GET /now/v2/table/problem")
	noon      = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	allUsers  = ratelimit.Audience{Kind: ratelimit.AllUsers}
)

func newPrincipal(name string) ratelimit.Principal {
	return ratelimit.Principal{ID: name + "-id", Name: name}
}

func userAudience(name string) ratelimit.Audience {
	return ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: newPrincipal(name)}
}

func roleAudience(name string) ratelimit.Audience {
	return ratelimit.Audience{Kind: ratelimit.UsersWithRole, Principal: newPrincipal(name)}
}

// newPlannedRule returns an active rule on incidents without a sys_id.
func newPlannedRule(name string, audience ratelimit.Audience, limit int64) *ratelimit.Rule {
	return &ratelimit.Rule{Name: name, Endpoint: incidents, Audience: audience, Limit: limit, Active: true}
}

func newLimitUpdate(rule *ratelimit.Rule, limit int64) RuleChange {
	after := *rule
	after.Limit = limit
	return RuleChange{Before: rule, After: &after}
}

// fakeInstance is an instance on which every user, role and table exists unless its name is "typo".
type fakeInstance struct {
	rules            []ratelimit.Rule
	peaks            []usage.Peak // on incidents
	history          *usage.History
	roles            map[string][]ratelimit.Principal
	hiddenEndpoints  []string
	trafficErr       error
	trafficReadCount int
}

func (f *fakeInstance) addRule(name string, audience ratelimit.Audience, limit int64) *ratelimit.Rule {
	rule := newPlannedRule(name, audience, limit)
	rule.ID, rule.Audit.UpdatedAt = fmt.Sprint("rule-", len(f.rules)), noon.Add(-50*usage.Day)
	f.rules = append(f.rules, *rule)
	return rule
}

// seedCounts adds counts that span one day for the user name, and grants that user roles.
func (f *fakeInstance) seedCounts(name string, peak int64, roles ...string) {
	f.peaks = append(f.peaks, usage.Peak{User: newPrincipal(name), Hour: noon, Requests: peak},
		usage.Peak{User: newPrincipal(name), Hour: noon.Add(-23 * time.Hour), Requests: 1})
	if f.roles == nil {
		f.roles = map[string][]ratelimit.Principal{}
	}
	for _, role := range roles {
		f.roles[newPrincipal(name).ID] = append(f.roles[newPrincipal(name).ID], newPrincipal(role))
	}
}

func (f *fakeInstance) filterRules(match func(ratelimit.Rule) bool) []ratelimit.Rule {
	return slices.DeleteFunc(slices.Clone(f.rules), func(rule ratelimit.Rule) bool { return !match(rule) })
}

func (f *fakeInstance) ListVisibleRulesByEndpoint(
	_ context.Context,
	endpoints ...string,
) (reconcile.RulesByEndpoint, error) {
	rules := reconcile.RulesByEndpoint{}
	for _, endpoint := range endpoints {
		rules[endpoint] = f.filterRules(func(rule ratelimit.Rule) bool { return rule.Endpoint.Canonical == endpoint })
	}
	return rules, nil
}

func (f *fakeInstance) FindEndpointsWithHiddenRules(context.Context, ...string) ([]string, error) {
	return f.hiddenEndpoints, nil
}

func (f *fakeInstance) ListVisibleRulesByName(_ context.Context, name string) ([]ratelimit.Rule, error) {
	return f.filterRules(func(rule ratelimit.Rule) bool { return rule.Name == name }), nil
}

func (f *fakeInstance) ListVisibleDuplicates(_ context.Context, rule ratelimit.Rule) ([]ratelimit.Rule, error) {
	return f.filterRules(rule.IsDuplicateOf), nil
}

func (f *fakeInstance) GetSnapshots(
	context.Context,
	[]string,
	ratelimit.AffectedUsers,
) ([]*usage.TrafficSnapshot, error) {
	f.trafficReadCount++
	snapshot := &usage.TrafficSnapshot{Demand: usage.Demand{}}
	for _, peak := range f.peaks {
		snapshot.Demand.Add(incidents.Canonical, peak)
	}
	return []*usage.TrafficSnapshot{snapshot}, f.trafficErr
}

func (*fakeInstance) ListRecentViolations(context.Context, []string) ([]usage.ViolationTotal, error) {
	return nil, nil
}

func (*fakeInstance) ResolveConfigKeys(
	context.Context,
	ratelimit.AudienceKind,
	[]ratelimit.Principal,
) (map[string]string, error) {
	return nil, nil
}

func (*fakeInstance) GetOldestCountHour(context.Context) (time.Time, error) {
	return noon.Add(-23 * time.Hour), nil
}

func (f *fakeInstance) LoadHistory(...string) (*usage.History, error) { return f.history, nil }

func (*fakeInstance) Now() time.Time { return noon }

func (*fakeInstance) PrefetchOnLargeRead(func()) func() { return func() {} }

func (*fakeInstance) PrefetchGrants(context.Context, []ratelimit.Principal) {}

func (*fakeInstance) FindActiveCaller(string) (ratelimit.Principal, bool) {
	return ratelimit.Principal{}, false
}

func (f *fakeInstance) LoadRoles(_ context.Context, users, _ []ratelimit.Principal) ([]ratelimit.User, error) {
	var found []ratelimit.User
	for _, user := range users {
		found = append(found, ratelimit.NewUser(user, f.roles[user.ID]))
	}
	return found, nil
}

func (*fakeInstance) WithFailFast(ctx context.Context) context.Context { return ctx }

func (*fakeInstance) IsLoginRejected(error) bool { return false }

func (*fakeInstance) CheckCreatePreconditions(context.Context, ratelimit.Rule) error { return nil }

func (*fakeInstance) Find(_ context.Context, _ ratelimit.AudienceKind, references ...string) []ratelimit.LookupResult {
	results := make([]ratelimit.LookupResult, len(references))
	for i, reference := range references {
		if reference == "typo" || reference == "" {
			results[i].Err = &ratelimit.NotFoundError{}
		} else {
			results[i].Principal = newPrincipal(strings.TrimSuffix(reference, "-id"))
		}
	}
	return results
}

func (f *fakeInstance) GetUserSnapshots(ctx context.Context, _ []string) ([]*usage.TrafficSnapshot, error) {
	return f.GetSnapshots(ctx, nil, ratelimit.AffectedUsers{})
}

func (*fakeInstance) GetUnattributedDemand(context.Context) (usage.DemandByUser, error) {
	return nil, nil
}

func (*fakeInstance) GetCaller(context.Context) (ratelimit.Principal, error) {
	return newPrincipal("terraform"), nil
}

func (*fakeInstance) FindMissingTables(_ context.Context, names []string) ([]string, error) {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name != "typo" }), nil
}

func (*fakeInstance) GetAPITitle(_ context.Context, endpoint ratelimit.Endpoint) (string, error) {
	return endpoint.API, nil
}

// assertFindings compares findings with expected, in order. Each element of expected is a prefix of the summary,
// followed by substrings of the detail, all separated by "|". The summary of an error starts with "Error: ".
func assertFindings(t *testing.T, findings []Finding, expected ...string) {
	t.Helper()
	if len(findings) != len(expected) {
		t.Fatalf("findings = %+v, expected %q", findings, expected)
	}
	for i, finding := range findings {
		summary := finding.Summary
		if finding.IsError {
			summary = "Error: " + summary
		}
		detail := strings.Join(strings.Fields(finding.Detail), " ")
		phrases := strings.Split(expected[i], "|")
		isMissing := func(phrase string) bool { return !strings.Contains(detail, phrase) }
		if !strings.HasPrefix(summary, phrases[0]) || slices.ContainsFunc(phrases[1:], isMissing) {
			t.Errorf("findings[%d] = %+v, expected %q", i, finding, expected[i])
		}
	}
}
