package policy

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// resolveWithErrors resolves config offline, except that the lookup of each key in errorByKey fails with its error.
func resolveWithErrors(t *testing.T, config *Config, errorByKey map[string]error) resolvedConfig {
	t.Helper()
	resolve := func(
		ctx context.Context, kind ratelimit.AudienceKind, references ...ratelimit.Reference,
	) []ratelimit.Identity {
		identities := resolveOffline(ctx, kind, references...)
		for i, reference := range references {
			identities[i].Err = errorByKey[reference.Text]
		}
		return identities
	}
	return config.resolve(t.Context(), resolve, Private{})
}

func TestResolve_LookupErrors_AreClassified(t *testing.T) {
	for name, test := range map[string]struct {
		err error
		// expected lists whether checkLookups, checkUnambiguous and checkAllFound return an error.
		expected [3]bool
	}{
		"request failed": {errors.New("timeout"), [3]bool{true, true, false}},
		"ambiguous":      {&ratelimit.AmbiguousError{}, [3]bool{false, true, false}},
		"not found":      {&ratelimit.NotFoundError{}, [3]bool{false, false, true}},
	} {
		t.Run(name, func(t *testing.T) {
			resolved := resolveWithErrors(t, newConfig(limits{"a": 1, "b": 2}), map[string]error{"a": test.err})
			actual := [3]bool{
				resolved.checkLookups() != nil, resolved.checkUnambiguous() != nil, resolved.checkAllFound() != nil,
			}
			fixture.AssertEqual(t, "errors", actual, test.expected)
			fixture.AssertEqual(t, "limit count", len(resolved.Limits), 1)
			fixture.AssertEqual(t, "binding count", len(resolved.private.Users), 1)
		})
	}
}

func TestCheckAllFound_SeveralKeys_NamesFirstAndCountsOthers(t *testing.T) {
	errorByKey := map[string]error{}
	for _, key := range []string{"a", "b", "c"} {
		errorByKey[key] = &ratelimit.NotFoundError{Kind: "user", Reference: key}
	}
	resolved := resolveWithErrors(t, newConfig(limits{"c": 1, "b": 1, "a": 1}), errorByKey)
	fixture.AssertEqual(t, "checkAllFound()", fmt.Sprint(resolved.checkAllFound()),
		errorByKey["a"].Error()+"; 2 more of the policy's users and roles were not found")
}

func TestListKeys_KeysInOverrides_AreDistinctAndSorted(t *testing.T) {
	config := newConfig(limits{"b": 1, "role:r": 1}).withOverride(incidents, limits{"b": 2, "a": 2})
	fixture.AssertEqual(t, "listKeys(users)", fmt.Sprint(config.listKeys(ratelimit.SingleUser)), "[a b]")
	fixture.AssertEqual(t, "listKeys(roles)", fmt.Sprint(config.listKeys(ratelimit.UsersWithRole)), "[r]")
}

func TestResolve_NameAndSysIDOfOneUser_FailsPlan(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.newResource().plan(newConfig(limits{"itil": 1, env.UserID("itil"): 2})).
		requireFailure(`both resolve to user "itil"`)
	env.newResource().plan(newConfig(limits{"itil": 1}).withUnmanaged(env.UserID("itil"))).
		requireFailure("also listed in unmanaged_users", "remove one of the two")
}

func TestResolve_OverlappingOverrides_AreMergedInOrderByUser(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	entries := limits{"*": 1000, "role:itil": 2000, "svc_monitoring": 5000}
	config := newConfig(entries, incidents, problems).
		withOverride("get /api/now/v2/table/problem", limits{"*": 50, "SVC_monitoring": 1, "admin": 7}).
		withOverride(problems, limits{env.UserID("svc_monitoring"): 2})
	resource := env.create(config)
	env.assertRules(incidents, "*=1000 role:itil=2000 svc_monitoring=5000")
	env.assertRules(problems, "*=50 admin=7 role:itil=2000 svc_monitoring=2")
	resource.assertEmptyPlan(config).assertNoFindings()

	writes := env.captureWrites(func() { resource.apply(newConfig(entries, incidents, problems)).requireSuccess() })
	fixture.AssertEqual(t, "write count", len(writes), 3)
	env.assertRules(problems, "*=1000 role:itil=2000 svc_monitoring=5000")
}
