// Package rulegen generates rules and users for property tests.
package rulegen

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// The endpoints, users and audiences of [DrawRule].
var (
	Incidents = ratelimit.ParseStoredEndpoint("GET /now/v2/table/incident")
	Problems  = ratelimit.ParseStoredEndpoint("GET /now/v2/table/problem")

	SampleUsers = []ratelimit.User{
		{ID: "1", Name: "ann"},
		{ID: "2", Name: "bob", Roles: []ratelimit.Principal{{Name: "itil"}}},
		{ID: "3", Name: "cy", Roles: []ratelimit.Principal{{Name: "itil"}, {Name: "admin"}}},
	}
	SampleAudiences = []ratelimit.Audience{
		{Kind: ratelimit.AllUsers},
		{Kind: ratelimit.UsersWithRole, Principal: ratelimit.Principal{Name: "itil"}},
		{Kind: ratelimit.UsersWithRole, Principal: ratelimit.Principal{Name: "admin"}},
		{Kind: ratelimit.SingleUser, Principal: ratelimit.Principal{ID: "1"}},
		{Kind: ratelimit.SingleUser, Principal: ratelimit.Principal{Name: "BOB"}},
	}
)

// DrawRule returns a rule with id, for one of SampleAudiences on Incidents or Problems.
func DrawRule(t *rapid.T, id int) ratelimit.Rule {
	return ratelimit.Rule{
		ID: fmt.Sprint(id), Name: fmt.Sprint("rule ", id),
		Endpoint: rapid.SampledFrom([]ratelimit.Endpoint{Incidents, Incidents, Problems}).Draw(t, "endpoint"),
		Limit:    rapid.Int64Range(1, 6).Draw(t, "limit"),
		Active:   rapid.IntRange(0, 4).Draw(t, "active") < 4,
		Audience: rapid.SampledFrom(SampleAudiences).Draw(t, "audience"),
	}
}

// DrawRules returns up to 8 results of [DrawRule].
func DrawRules(t *rapid.T) []ratelimit.Rule {
	rules := make([]ratelimit.Rule, rapid.IntRange(0, 8).Draw(t, "rules"))
	for i := range rules {
		rules[i] = DrawRule(t, i)
	}
	return rules
}

// The roles, users and audiences of [DrawActualRules] and [EnumerateUsers].
var (
	Roles = []ratelimit.Principal{{ID: "r1", Name: "itil"}, {ID: "r2", Name: "admin"}, {ID: "r3", Name: "import"}}
	Users = []ratelimit.Principal{{ID: "u1", Name: "ann"}, {ID: "u2", Name: "bob"}}

	Audiences = []ratelimit.Audience{
		{Kind: ratelimit.AllUsers},
		{Kind: ratelimit.UsersWithRole, Principal: Roles[0]},
		{Kind: ratelimit.UsersWithRole, Principal: Roles[1]},
		{Kind: ratelimit.UsersWithRole, Principal: Roles[2]},
		{Kind: ratelimit.SingleUser, Principal: Users[0]},
		{Kind: ratelimit.SingleUser, Principal: Users[1]},
	}
	UserWithoutRule = ratelimit.Principal{ID: "u0", Name: "unlisted"}
)

// EnumerateUsers returns each of Users, and UserWithoutRule, with every subset of Roles.
func EnumerateUsers() []ratelimit.User {
	var users []ratelimit.User
	for _, principal := range append([]ratelimit.Principal{UserWithoutRule}, Users...) {
		for held := range 1 << len(Roles) {
			user := ratelimit.User{Principal: principal}
			for i, role := range Roles {
				if held&(1<<i) != 0 {
					user.Roles = append(user.Roles, role)
				}
			}
			users = append(users, user)
		}
	}
	return users
}

// DrawActualRules returns up to 7 rules on one endpoint, which may be duplicates or inactive.
func DrawActualRules(t *rapid.T) []ratelimit.Rule {
	rules := make([]ratelimit.Rule, rapid.IntRange(0, 7).Draw(t, "rules"))
	for i := range rules {
		rules[i] = DrawRule(t, i)
		rules[i].Endpoint = Incidents
		rules[i].Audience = rapid.SampledFrom(Audiences).Draw(t, "actual audience")
	}
	return rules
}

// EffectiveLimit returns the effective limit of user on Incidents under rules.
func EffectiveLimit(rules []ratelimit.Rule, user ratelimit.User) int64 {
	return ratelimit.LimitOf(ratelimit.ResolvePrecedence(rules, Incidents, user).EffectiveRule)
}

// RunSeeded runs the tests of m with a fixed seed, so that a failure repeats, and exits. -rapid.seed selects another.
func RunSeeded(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}
