package policy

import (
	"context"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

const (
	rulesTable = simulator.RulesTable
	incidents  = "GET /now/v2/table/incident"
	problems   = "GET /now/v2/table/problem"
)

type (
	row    = simulator.Row
	limits = map[string]int64
)

// testEnv is a simulated instance with a fake clock.
type testEnv struct {
	*fixture.Instance
	t     *testing.T
	clock *simulator.Clock
	// history is the provider's history setting. It may be nil.
	history *usage.History
}

func newTestEnv(t *testing.T, quirks simulator.Quirks) *testEnv {
	t.Helper()
	clock := simulator.NewClock(time.Date(2030, time.March, 4, 12, 30, 0, 0, time.UTC))
	instance := fixture.NewWithOptions(t, simulator.Options{Quirks: quirks, Now: clock.Now})
	return &testEnv{Instance: instance, t: t, clock: clock}
}

// newManager returns the manager of a new provider process.
func (env *testEnv) newManager() *Manager {
	source := lookup.NewSource(env.NewClient())
	users := directory.New(source)
	rules := store.New(source, users, "")
	reader := traffic.New(source, rules, users, func(context.Context, error) {}).
		WithHistory(func() *usage.History { return env.history })
	loadHistory := func(...string) (*usage.History, error) { return env.history, nil }
	return &Manager{
		Source: source, Store: rules, Directory: users, Traffic: reader,
		Reviewer: review.New(InstanceReader{rules, users, reader, loadHistory}),
		Conflicts: review.NewConflictDetector(func(ctx context.Context, user ratelimit.Principal) ratelimit.Principal {
			return ResolveUser(ctx, rules, user)
		}),
		PlanReview:     true,
		ReportProgress: func(context.Context, string, Progress) {},
	}
}

// newLimits returns limits on endpoints. The key "*" is all users, and a key that starts with "role:" is a role.
func newLimits(entries limits, endpoints ...string) Limits {
	result := Limits{Roles: limits{}, Users: limits{}}
	for _, endpoint := range endpoints {
		result.Endpoints = append(result.Endpoints, ratelimit.ParseStoredEndpoint(endpoint))
	}
	result.Endpoints = reconcile.SortEndpoints(result.Endpoints)
	for key, limit := range entries {
		if role, isRole := strings.CutPrefix(key, "role:"); isRole {
			result.Roles[role] = limit
		} else if key == "*" {
			result.AllUsers = &limit
		} else {
			result.Users[key] = limit
		}
	}
	return result
}

// newConfig returns a policy with entries, as for [newLimits], on endpoints or else on incidents.
func newConfig(entries limits, endpoints ...string) *Config {
	if len(endpoints) == 0 {
		endpoints = []string{incidents}
	}
	return &Config{Limits: newLimits(entries, endpoints...)}
}

// findRule returns the only rule on endpoint for audience, which is a key as for [newLimits].
func (env *testEnv) findRule(endpoint, audience string) row {
	env.t.Helper()
	where := env.newAudienceColumns(audience)
	where["rest_api_resource"] = endpoint
	rows := env.ListRows(rulesTable, where)
	if len(rows) != 1 {
		env.t.Fatalf("found %d rules on %s for %s, expected 1", len(rows), endpoint, audience)
	}
	return rows[0]
}

func (env *testEnv) newAudienceColumns(audience string) row {
	if role, isRole := strings.CutPrefix(audience, "role:"); isRole {
		return row{"type": "Role", "role": env.FindID(simulator.RolesTable, role)}
	}
	if audience == "*" {
		return row{"type": "All"}
	}
	return row{"type": "User", "user": env.UserID(audience)}
}

// addRule adds a rule outside Terraform on a Table API endpoint, and returns its sys_id.
func (env *testEnv) addRule(endpoint, audience string, limit int64) string {
	columns := env.newAudienceColumns(audience)
	columns["table"], columns["requests"] = path.Base(endpoint), fmt.Sprint(limit)
	return env.AddRule(columns)
}

// editRule changes the limit of a rule outside Terraform.
func (env *testEnv) editRule(endpoint, audience string, limit int64) {
	env.t.Helper()
	env.UpdateRow(rulesTable, env.findRule(endpoint, audience).ID(), row{"requests": fmt.Sprint(limit)})
}

// assertLimit fails the test unless the rule on endpoint for audience has the expected limit.
func (env *testEnv) assertLimit(endpoint, audience string, expected int64) {
	env.t.Helper()
	fixture.AssertEqual(
		env.t,
		"limit for "+audience,
		env.findRule(endpoint, audience)["requests"],
		fmt.Sprint(expected),
	)
}
