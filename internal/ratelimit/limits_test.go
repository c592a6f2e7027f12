package ratelimit_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestAffectedUsers_RandomRules_MatchExhaustiveEvaluation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := rulegen.DrawActualRules(t), rulegen.DrawActualRules(t)
		assertAffected := func(function string, actual ratelimit.AffectedUsers, isAffected func(ratelimit.User) bool) {
			isAnyAffected := false
			for _, user := range rulegen.EnumerateUsers() {
				isAnyAffected = isAnyAffected || isAffected(user)
				if isAffected(user) && !actual.Includes(user.Principal) {
					t.Fatalf("%s() = %+v, expected it to include %+v", function, actual, user)
				}
			}
			if !isAnyAffected && !actual.IsEmpty() {
				t.Fatalf("%s() = %+v, expected an empty set", function, actual)
			}
		}
		assertAffected(
			"FindReduced",
			ratelimit.FindReduced(ratelimit.NewLimits(before), ratelimit.NewLimits(after)),
			func(user ratelimit.User) bool {
				return rulegen.EffectiveLimit(after, user) < rulegen.EffectiveLimit(before, user)
			},
		)
		assertAffected(
			"FindNewlyUnlimited",
			ratelimit.FindNewlyUnlimited(ratelimit.NewLimits(before), ratelimit.NewLimits(after)),
			func(user ratelimit.User) bool {
				return rulegen.EffectiveLimit(before, user) < ratelimit.Unlimited &&
					rulegen.EffectiveLimit(after, user) == ratelimit.Unlimited
			},
		)
	})
}
