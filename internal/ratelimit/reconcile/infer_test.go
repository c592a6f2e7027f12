package reconcile

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestInferPolicy_RandomRules_HasNoDifferences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var endpoints []ratelimit.Endpoint
		actual, distinct := RulesByEndpoint{}, map[string]bool{}
		for i := range rapid.IntRange(1, 5).Draw(t, "endpoints") {
			endpoint := ratelimit.ParseStoredEndpoint(fmt.Sprint("GET /now/v2/table/u_", i))
			limits := rapid.MapOf(rapid.SampledFrom(rulegen.Audiences), rapid.Int64Range(1, 2)).Draw(t, "limits")
			policy := limitsByAudience(limits).toPolicy()
			policy.Endpoints = []ratelimit.Endpoint{endpoint}
			endpoints, actual[endpoint.Canonical] = append(endpoints, endpoint), policy.RulesOn(endpoint)
			distinct[fmt.Sprint(policy.Limits)] = true
		}
		inferred := InferPolicy(endpoints, actual)
		for _, endpoint := range endpoints {
			if differences := DiffRules(actual[endpoint.Canonical], inferred.RulesOn(endpoint)); len(differences) > 0 {
				t.Fatalf("DiffRules() on %s = %v, expected none", endpoint.Canonical, differences)
			}
		}
		if len(inferred.Overrides.List()) > len(distinct) {
			t.Fatalf("len(Overrides) = %d, expected at most %d", len(inferred.Overrides.List()), len(distinct))
		}
	})
}
