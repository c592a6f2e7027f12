package policy

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// seedCallers returns a policy with a role limit, and adds callerCount users with a count of 80 under its default.
func (env *testEnv) seedCallers(callerCount int) *testResource {
	resource := env.create(newConfig(limits{"*": 100, "role:itil": 500}))
	ruleID, hour := env.findRule(incidents, "*").ID(), env.clock.Now().Truncate(time.Hour)
	for i := range callerCount {
		env.AddCount(ruleID, env.AddUser(fmt.Sprint("caller.", i)), hour, 80)
	}
	env.DrainTraffic()
	return resource
}

func TestPlan_ManyCallers_OverlapsOtherReadsWithCounts(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	env.PageSize = 250
	resource := env.seedCallers(600)

	// Every page of counts after the first is held until the other reads have been requested.
	var otherReads sync.WaitGroup
	for _, target := range []string{simulator.GrantsTable, simulator.AggregateAPI} {
		otherReads.Add(1)
		env.InjectFault("", target, 1, func(x *simulator.Exchange) {
			otherReads.Done()
			simulator.PassThrough(x)
		})
	}
	allRequested := make(chan struct{})
	go func() { otherReads.Wait(); close(allRequested) }()
	env.InjectFault("", simulator.CountsTable, 1, simulator.PassThrough)
	env.InjectFault("", simulator.CountsTable, simulator.Always, func(x *simulator.Exchange) {
		select {
		case <-allRequested:
		case <-time.After(20 * time.Second):
			t.Error("the grants or the deleted rules were not requested during the read of the counts, expected both")
		}
		simulator.PassThrough(x)
	})
	resource.plan(newConfig(limits{"*": 50, "role:itil": 500})).requireFailure("would throttle 600 users")

	traffic := env.DrainTraffic()
	for table, expected := range map[string]int{
		simulator.RolesTable: 1, simulator.GrantsTable: 1, simulator.UsersTable: 0,
	} {
		fixture.AssertEqual(t, "requests to "+table, len(traffic.Filter("", table)), expected)
	}
}

func TestPlan_FewCallers_ReadsOnlyTheirGrants(t *testing.T) {
	env := newTestEnv(t, simulator.Quirks{})
	env.seedCallers(3).plan(newConfig(limits{"*": 50, "role:itil": 500})).requireFailure("would throttle 3 users")

	requests := env.DrainTraffic().Filter("", simulator.GrantsTable)
	if len(requests) != 1 || !strings.HasPrefix(requests[0].Query.Get("sysparm_query"), "user") {
		t.Errorf("requests for grants = %v, expected one query by user", requests)
	}
}
