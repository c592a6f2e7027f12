package policy

import (
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestPlan_RouteListedOnlyWithTrailingSlash_GatesItsRule(t *testing.T) {
	const withSlash, withoutSlash = "POST /x_shop/baskets/create/", "POST /x_shop/baskets/create"
	env := newTestEnv(t, simulator.Quirks{})
	env.AddRoute("Baskets", "POST", "/x_shop/baskets/create/")
	ruleID := env.AddRule(row{"api": "Baskets", "api_resource": withSlash, "requests": "5000"})
	env.AddCount(ruleID, env.UserID("itil"), env.clock.Now().Add(-time.Hour).Truncate(time.Hour), 4000)

	env.newResource().apply(newConfig(limits{"*": 100}, withoutSlash)).
		requireFailure(`the API catalogue lists "` + withSlash + `"`)
	env.newResource().planImport(newConfig(limits{"*": 100}, withSlash)).apply().requireFailure("would throttle 1 user")
	env.assertLimit(withSlash, "*", 5000)

	env.newResource().planImport(newConfig(limits{"*": 4500}, withSlash)).apply().requireSuccess()
	env.assertLimit(withSlash, "*", 4500)
	fixture.AssertEqual(t, "rules of the API", len(env.ListRows(rulesTable, row{"api": "Baskets"})), 1)
}

// An earlier release removed every trailing slash, so its state can have one where the rules have none.
func TestPlan_StateWithUnlistedTrailingSlash_FailsUntilItIsRemoved(t *testing.T) {
	const withSlash, withoutSlash = "GET /x_shop/baskets/", "GET /x_shop/baskets"
	env := newTestEnv(t, simulator.Quirks{})
	env.AddRoute("Baskets", "GET", "/x_shop/baskets")
	resource := env.create(newConfig(limits{"*": 100}, withoutSlash))
	ruleID := env.findRule(withoutSlash, "*").ID()
	resource.state.Config = *newConfig(limits{"*": 100}, withSlash)

	resource.apply(newConfig(limits{"*": 100}, withSlash)).requireFailure(`lists "` + withoutSlash + `"`)
	resource.apply(newConfig(limits{"*": 100}, withoutSlash)).requireSuccess()
	fixture.AssertEqual(t, "sys_id", env.findRule(withoutSlash, "*").ID(), ruleID)
	fixture.AssertEqual(t, "rules", len(env.ListManagedRules()), 1)
}
