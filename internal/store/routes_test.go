package store

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestCheckRoutes_TrailingSlash_MustMatchInstance(t *testing.T) {
	const listed, unconfirmed = "the API catalogue lists", "the instance has rules on"
	for _, paths := range [][2]string{{"/x_shop/create", "/x_shop/create/"}, {"/x_shop/create/", "/x_shop/create"}} {
		own, other := paths[0], paths[1]
		for name, test := range map[string]struct {
			routes, rules    []string
			isDenied         bool
			expectedError    string
			expectedRequests int
		}{
			"listed":         {routes: []string{own}, expectedRequests: 2},
			"both listed":    {routes: paths[:], rules: []string{other}, expectedRequests: 2},
			"neither listed": {expectedRequests: 2},
			"has rules":      {routes: []string{own}, rules: []string{own}, expectedRequests: 1},
			"other listed":   {routes: []string{other}, expectedError: listed, expectedRequests: 2},
			"other listed, both have rules": {
				routes: []string{other}, rules: paths[:], expectedError: listed, expectedRequests: 2,
			},
			"unreadable": {isDenied: true, expectedRequests: 2},
			"unreadable, other has rules": {
				isDenied: true, rules: []string{other}, expectedError: unconfirmed, expectedRequests: 2,
			},
		} {
			t.Run(own+" "+name, func(t *testing.T) {
				f := fixture.New(t, simulator.Quirks{})
				for _, path := range test.routes {
					f.AddRoute("Shop", "POST", path)
				}
				for _, path := range test.rules {
					f.AddRule(row{"api": "Shop", "api_resource": "POST " + path})
				}
				if test.isDenied {
					f.DenyAccess(simulator.CatalogueAPI)
				}
				err := newTestStore(f).CheckRoutes(t.Context(), incidents, ratelimit.ParseStoredEndpoint("POST "+own))
				if test.expectedError == "" {
					fixture.RequireNoError(t, err)
				} else {
					assertErrorContains(t, err, fmt.Sprintf("%s %q", test.expectedError, "POST "+other))
				}
				fixture.AssertEqual(t, "requests", len(f.DrainTraffic().Requests), test.expectedRequests)
			})
		}
	}
}

func TestCheckRoutes_CatalogueRequestFails_FailsOnlyIfOtherFormHasRules(t *testing.T) {
	f, endpoint := fixture.New(t, simulator.Quirks{}), ratelimit.ParseStoredEndpoint("POST /x_shop/create")
	f.InjectFault("", simulator.CatalogueAPI, simulator.Always, simulator.RespondStatus(http.StatusBadGateway))
	fixture.RequireNoError(t, newTestStore(f).CheckRoutes(t.Context(), endpoint))

	f.AddRule(row{"api": "Shop", "api_resource": "POST /x_shop/create/"})
	assertErrorContains(t, newTestStore(f).CheckRoutes(t.Context(), endpoint), "502")
}
