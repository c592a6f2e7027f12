package policy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// generateLimits returns a random limit from 10 to 90 for about half of audiences.
func generateLimits(random *rand.Rand, audiences ...string) limits {
	generated := limits{}
	for _, audience := range audiences {
		if limit := 10 * (1 + random.Int64N(9)); random.IntN(2) == 0 {
			generated[audience] = limit
		}
	}
	return generated
}

// computeEffectiveLimit returns the limit that entries set for user, who holds roles. It shares no code with the
// product.
func computeEffectiveLimit(entries limits, user string, roles []string) int64 {
	if limit, found := entries[user]; found {
		return limit
	}
	limit := int64(math.MaxInt64)
	for _, role := range roles {
		if roleLimit, found := entries["role:"+role]; found {
			limit = min(limit, roleLimit)
		}
	}
	if allUsers, found := entries["*"]; found && limit == math.MaxInt64 {
		return allUsers
	}
	return limit
}

// addRandomCounts adds two counts for user in each of up to 3 hours, under random ruleIDs, and returns the peak.
func (env *testEnv) addRandomCounts(random *rand.Rand, user string, ruleIDs []string) (peak int64) {
	for hoursAgo := range min(len(ruleIDs), 3) {
		hour, total := env.clock.Now().Truncate(time.Hour).Add(-time.Duration(hoursAgo)*time.Hour), 0
		for range 2 {
			requests := random.IntN(50)
			env.AddCount(ruleIDs[random.IntN(len(ruleIDs))], env.UserID(user), hour, requests)
			total += requests
		}
		peak = max(peak, int64(total))
	}
	return peak
}

func TestGate_RandomPoliciesAtAnyParallelism_NamesExactlyTheThrottledUsers(t *testing.T) {
	t.Parallel()
	const policyCount = 40
	env, random := newTestEnv(t, simulator.Quirks{}), rand.New(rand.NewPCG(1, 1))
	roles, users := []string{"red", "green", "blue"}, []string{"ann", "bob", "cy", "di", "ed", "flo"}
	audiences := []string{"*", "role:red", "role:green", "role:blue", "ann", "bob", "cy"}
	env.AddUser("holder", roles...)
	rolesByUser := map[string][]string{}
	for _, user := range users {
		rolesByUser[user] = slices.DeleteFunc(slices.Clone(roles), func(string) bool { return random.IntN(2) == 0 })
		env.AddUser(user, rolesByUser[user]...)
	}

	var (
		configs  []*Config
		expected []string
	)
	for i := range policyCount {
		planned := generateLimits(random, audiences...)
		endpoints := []string{fmt.Sprint("GET /now/v2/table/u_a", i), fmt.Sprint("GET /now/v2/table/u_b", i)}
		configs = append(configs, newConfig(planned, endpoints...))
		for _, endpoint := range endpoints {
			actual := generateLimits(random, audiences...)
			var ruleIDs []string
			for _, audience := range slices.Sorted(maps.Keys(actual)) {
				ruleIDs = append(ruleIDs, env.addRule(endpoint, audience, actual[audience]))
			}
			for _, user := range users {
				peak := env.addRandomCounts(random, user, ruleIDs)
				newLimit := computeEffectiveLimit(planned, user, rolesByUser[user])
				if newLimit < computeEffectiveLimit(actual, user, rolesByUser[user]) && newLimit < peak {
					expected = append(expected, fmt.Sprint(user, " ", endpoint, " ", peak, " ", newLimit))
				}
			}
		}
	}
	slices.Sort(expected)
	if len(expected) < policyCount {
		t.Fatalf("throttled users = %d, expected the seed to generate at least %d", len(expected), policyCount)
	}

	for _, parallelism := range []int{1, 10, policyCount} {
		t.Run(fmt.Sprint("parallelism ", parallelism), func(t *testing.T) {
			if actual := env.listThrottledRows(configs, parallelism); !slices.Equal(actual, expected) {
				t.Errorf("throttled rows = %q, expected %q", actual, expected)
			}
		})
	}
}

var throttledRowPattern = regexp.MustCompile(`(?m)^ +(\w+) +(GET \S+) +(\d+) +\S+Z +\w+ +(\d+)$`)

// listThrottledRows imports and plans configs in one process, with the given parallelism. It returns the user,
// endpoint, peak and new limit of each row in the errors, sorted.
func (env *testEnv) listThrottledRows(configs []*Config, parallelism int) []string {
	manager, plans := env.newManager(), make([]*savedPlan, len(configs))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, config := range configs {
		group.Go(func() error {
			state, err := manager.Import(env.t.Context(), ratelimit.CanonicalStrings(config.Endpoints))
			plans[i] = env.newResource().planWith(manager, &state, config)
			return cmp.Or(err, plans[i].err)
		})
	}
	if err := group.Wait(); err != nil {
		return []string{err.Error()}
	}
	var rows []string
	for _, plan := range plans {
		for _, finding := range plan.findings {
			for _, cells := range throttledRowPattern.FindAllStringSubmatch(finding.Detail, -1) {
				if finding.IsError {
					rows = append(rows, strings.Join(cells[1:], " "))
				}
			}
		}
	}
	slices.Sort(rows)
	return rows
}
