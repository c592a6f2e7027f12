package store

import (
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestFindEndpointsWithHiddenRules_ManySeparateCalls_ShareRequests(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	var endpoints []string
	for i := range 300 {
		f.AddRule(row{"table": fmt.Sprint("u_", i)})
		endpoints = append(endpoints, fmt.Sprint("GET /now/v2/table/u_", i))
	}
	findSeparately := func() (hidden []string) {
		s := newTestStore(f)
		for _, endpoint := range endpoints {
			found, err := s.FindEndpointsWithHiddenRules(t.Context(), endpoint)
			fixture.RequireNoError(t, err)
			hidden = append(hidden, found...)
		}
		return hidden
	}

	f.HideRows(rulesTable, func(r row) bool { return r["name"] == "Shipped rule 07" })
	traffic := f.CaptureTraffic(func() { fixture.AssertEqual(t, "endpoints", len(findSeparately()), 0) })
	fixture.AssertEqual(t, "requests with a hidden rule on another API", len(traffic.Requests), 2)

	f.AddRule(row{"name": "hidden", "table": "u_150", "type": "User", "user": f.UserID("itil")})
	f.HideRows(rulesTable, func(r row) bool { return r["name"] == "hidden" })
	fixture.AssertEqual(t, "endpoints", fmt.Sprint(findSeparately()), "[GET /now/v2/table/u_150]")
}
