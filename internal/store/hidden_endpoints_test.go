package store

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestFindEndpointsWithHiddenRules_ManyEndpoints(t *testing.T) {
	for _, hasRanges := range []bool{true, false} {
		t.Run(fmt.Sprint("range queries allowed: ", hasRanges), func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{})
			var endpoints []string
			for i := range 200 {
				f.AddRule(row{"table": fmt.Sprint("u_", i)})
				endpoints = append(endpoints, fmt.Sprint("GET /now/v2/table/u_", i))
			}
			f.AddRule(row{"name": "hidden", "table": "u_77", "type": "User", "user": f.UserID("itil")})
			f.HideRows(rulesTable, func(r row) bool { return r["name"] == "hidden" })
			if !hasRanges {
				f.DenyRangeQueries(rulesTable, endpointColumn)
			}
			hidden, err := newTestStore(f).FindEndpointsWithHiddenRules(t.Context(), endpoints...)
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "endpoints", fmt.Sprint(hidden), "[GET /now/v2/table/u_77]")
		})
	}
}
