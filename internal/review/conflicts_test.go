package review

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

type rule = ratelimit.Rule

func TestRecordRule_MovedUniqueKey_ConflictsInEitherOrder(t *testing.T) {
	existing := &rule{ID: "1", Name: "old", Endpoint: incidents, Audience: allUsers}
	releases := map[string]RuleChange{
		"delete": {Before: existing},
		"update": {Before: existing, After: &rule{ID: "1", Name: "renamed", Endpoint: problems}},
	}
	for name, test := range map[string]struct {
		created rule
		isMove  bool
	}{
		"same name":               {rule{Name: "old", Endpoint: problems}, true},
		"same all-users endpoint": {rule{Name: "new", Endpoint: incidents, Audience: allUsers}, true},
		"other audience":          {rule{Name: "new", Endpoint: incidents, Audience: userAudience("ann")}, false},
		"unknown values":          {rule{}, false},
	} {
		for releaseName, release := range releases {
			t.Run(name+"/"+releaseName, func(t *testing.T) {
				create := RuleChange{After: &test.created}
				for _, err := range []error{recordChanges(release, create), recordChanges(create, release)} {
					if errs.Is[*MoveError](err) != test.isMove {
						t.Errorf("RecordRule() = %v, expected a MoveError: %t", err, test.isMove)
					}
				}
			})
		}
	}
}

func recordChanges(changes ...RuleChange) (err error) {
	conflicts := NewConflictDetector(resolveByName)
	for _, change := range changes {
		err = errors.Join(err, conflicts.RecordRule(context.Background(), change))
	}
	return err
}

func TestRecordRule_SwappedNames_NoConflict(t *testing.T) {
	a, b := &rule{Name: "a"}, &rule{Name: "b"}
	if err := recordChanges(RuleChange{Before: a, After: b}, RuleChange{Before: b, After: a}); err != nil {
		t.Errorf("RecordRule() = %v, expected nil", err)
	}
}

func TestRecordBinding_TwoResources_ConflictIfEitherIsRebound(t *testing.T) {
	for name, test := range map[string]struct{ isFirstRebound, isSecondRebound, isConflict bool }{
		"first":   {true, false, true},
		"second":  {false, true, true},
		"both":    {true, true, true},
		"neither": {false, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			detector, bound := NewConflictDetector(resolveByName), rule{ID: "1"}
			err := errors.Join(
				detector.RecordBinding(bound, test.isFirstRebound),
				detector.RecordBinding(bound, test.isSecondRebound),
			)
			if (err != nil) != test.isConflict {
				t.Errorf("RecordBinding() = %v, expected an error: %t", err, test.isConflict)
			}
		})
	}
}

func TestRecordRule_UnknownNames_NoConflict(t *testing.T) {
	if err := recordChanges(RuleChange{After: &rule{}}, RuleChange{After: &rule{}}); err != nil {
		t.Errorf("RecordRule() = %v, expected nil", err)
	}
}

func resolveByName(_ context.Context, user ratelimit.Principal) ratelimit.Principal {
	return newPrincipal(strings.TrimSuffix(user.Label(), "-id"))
}

func TestConflictDetector_SharedEndpoint_ChecksOwnershipInEitherOrder(t *testing.T) {
	type resource func(*ConflictDetector) error
	newPolicy := func(applied, planned reconcile.Policy) resource {
		return func(c *ConflictDetector) error {
			return c.RecordPolicy(t.Context(), reconcile.PolicyChange{Applied: applied, Planned: planned})
		}
	}
	newRule := func(audience ratelimit.Audience) resource {
		unchanged := &rule{Endpoint: incidents, Audience: audience}
		return func(c *ConflictDetector) error {
			return c.RecordRule(t.Context(), RuleChange{Before: unchanged, After: unchanged})
		}
	}
	exclusive := reconcile.Policy{Endpoints: []ratelimit.Endpoint{incidents}}
	shared := exclusive
	shared.Unmanaged = reconcile.NewUnmanagedUsers([]string{"a*"}, nil)
	shared.Limits = []reconcile.Limit{{Audience: userAudience("amy"), Requests: 1}}
	bySysID := ratelimit.Audience{Kind: ratelimit.SingleUser, ID: "ann-id"}

	exclusivePolicy, sharedPolicy := newPolicy(exclusive, exclusive), newPolicy(shared, shared)
	movedPolicy := newPolicy(exclusive, reconcile.Policy{Endpoints: []ratelimit.Endpoint{problems}})
	deletedPolicy, userRule := newPolicy(exclusive, reconcile.Policy{}), newRule(userAudience("ann"))
	deletedRule := func(c *ConflictDetector) error {
		return c.RecordRule(t.Context(), RuleChange{Before: &rule{Endpoint: incidents}})
	}
	for name, test := range map[string]struct {
		a, b       resource
		isConflict bool
	}{
		"two policies":                    {exclusivePolicy, exclusivePolicy, true},
		"policy and rule":                 {exclusivePolicy, userRule, true},
		"policy and moved policy":         {exclusivePolicy, movedPolicy, true},
		"policy and deleted rule":         {exclusivePolicy, deletedRule, true},
		"deleted policy and rule":         {deletedPolicy, userRule, true},
		"two rules":                       {userRule, userRule, false},
		"rule and deleted rule":           {userRule, deletedRule, false},
		"deleted and moved policy":        {deletedPolicy, movedPolicy, false},
		"deleted policy and deleted rule": {deletedPolicy, deletedRule, false},
		"unmanaged user":                  {sharedPolicy, userRule, false},
		"unmanaged user by sys_id":        {sharedPolicy, newRule(bySysID), false},
		"configured user":                 {sharedPolicy, newRule(userAudience("amy")), true},
		"user not matching":               {sharedPolicy, newRule(userAudience("bob")), true},
		"role matching the prefix":        {sharedPolicy, newRule(roleAudience("admin")), true},
		"two shared policies":             {sharedPolicy, sharedPolicy, true},
	} {
		t.Run(name, func(t *testing.T) {
			for _, order := range [][2]resource{{test.a, test.b}, {test.b, test.a}} {
				detector := NewConflictDetector(resolveByName)
				err := errors.Join(order[0](detector), order[1](detector))
				if errs.Is[*OwnershipError](err) != test.isConflict {
					t.Errorf("error = %v, expected an OwnershipError: %t", err, test.isConflict)
				}
			}
		})
	}
}
