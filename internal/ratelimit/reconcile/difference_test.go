package reconcile

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func drawPolicy(t *rapid.T) Policy {
	policy := Policy{Endpoints: []ratelimit.Endpoint{rulegen.Incidents}}
	for _, audience := range rulegen.Audiences {
		if requests := rapid.Int64Range(-3, 6).Draw(t, "requests"); requests > 0 {
			policy.Limits = append(policy.Limits, Limit{Audience: audience, Requests: requests})
		}
	}
	return policy
}

func applyWrite(rules []ratelimit.Rule, write Difference) []ratelimit.Rule {
	rules = slices.DeleteFunc(
		slices.Clone(rules),
		func(r ratelimit.Rule) bool { return write.Actual != nil && r.IsSame(*write.Actual) },
	)
	if write.Desired != nil {
		rule := *write.Desired
		rule.ID = fmt.Sprint("written for ", rule.Audience)
		rules = append(rules, rule)
	}
	return rules
}

// Every intermediate state consists of some complete phases and a subset of the next phase. The test checks them all.
func TestOrderWrites_IntermediateStates_NeverBelowBothLimits(t *testing.T) {
	users := rulegen.EnumerateUsers()
	rapid.Check(t, func(t *rapid.T) {
		actual, desired := rulegen.DrawActualRules(t), drawPolicy(t).RulesOn(rulegen.Incidents)
		floors := make([]int64, len(users))
		for i, user := range users {
			floors[i] = min(rulegen.EffectiveLimit(actual, user), rulegen.EffectiveLimit(desired, user))
		}

		current := actual
		for _, phase := range OrderWrites(DiffRules(actual, desired)) {
			subsets := [][]ratelimit.Rule{current}
			for _, write := range phase {
				for _, rules := range subsets {
					subsets = append(subsets, applyWrite(rules, write))
				}
			}
			for _, rules := range subsets {
				for i, user := range users {
					if limit := rulegen.EffectiveLimit(rules, user); limit < floors[i] {
						t.Fatalf("limit of %+v under %+v = %d, expected at least %d", user, rules, limit, floors[i])
					}
				}
			}
			current = subsets[len(subsets)-1]
		}
		if remaining := DiffRules(current, desired); len(remaining) > 0 {
			t.Fatalf("DiffRules() after all writes = %+v, expected none", remaining)
		}
	})
}

func TestDiffRules_MatchingRule_IsNotWritten(t *testing.T) {
	rule := func(id string, limit int64, active bool, audience ratelimit.Audience) ratelimit.Rule {
		return ratelimit.Rule{ID: id, Endpoint: rulegen.Incidents, Limit: limit, Active: active, Audience: audience}
	}
	all, itil, admin := rulegen.Audiences[0], rulegen.Audiences[1], rulegen.Audiences[2]
	ann, bob := rulegen.Audiences[4], rulegen.Audiences[5]
	actual := []ratelimit.Rule{
		rule("lower", 5, true, ann), rule("matching", 10, true, ann), rule("off", 10, false, all),
		rule("changed", 7, true, itil), rule("unexpected", 1, true, admin),
	}
	policy := Policy{
		Endpoints: []ratelimit.Endpoint{rulegen.Incidents},
		Limits: []Limit{
			{Audience: all, Requests: 10},
			{Audience: itil, Requests: 10},
			{Audience: ann, Requests: 10},
			{Audience: bob, Requests: 10},
		},
	}

	var writes []string
	for _, phase := range OrderWrites(DiffRules(actual, policy.RulesOn(rulegen.Incidents))) {
		for _, write := range phase {
			writes = append(writes, fmt.Sprint(write.Problem, ":", write.Rule().ID))
		}
	}
	expected := []string{"missing:", "altered:changed", "inactive:off", "extra:unexpected", "duplicate:lower"}
	if !slices.Equal(writes, expected) {
		t.Errorf("writes = %q, expected %q", writes, expected)
	}
}
