package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestPolicyResource_RateLimitedCreate_ConvergesWithoutTaint(t *testing.T) {
	var hours atomic.Int64
	env := newTestEnvWithOptions(
		t,
		simulator.Options{Now: func() time.Time { return startTime.Add(time.Duration(hours.Load()) * time.Hour) }},
	)
	env.limitServiceAccount("POST /now/v2/table/{tableName}", "100")
	env.setenv("SERVICENOW_MAX_WAIT=1m")
	env.writeConfig(
		policyBlock("p", endpointsArg(incidentEndpoint, problemEndpoint), "all_users = 5", env.manyUsersArg(124, 50)),
	)

	traffic := env.captureTraffic(func() {
		env.applyExpectingError().
			assertContains("Wrote 100 of 250 rules", "not in state yet", "exceeds max_wait").
			assertNotContains("tainted")
		hours.Add(1)
		env.applyExpectingError().assertContains("adopts 100 existing rules", "Wrote 100 of 150 rules")
		hours.Add(1)
		env.setenv("TF_LOG_PROVIDER=WARN")
		env.apply().assertContains("[WARN]", "Wrote 24 of 50 rules", "Wrote 50 of 50 rules")
	})
	fixture.AssertEqual(
		t,
		"successful creates",
		len(traffic.Filter(http.MethodPost, rulesTable))-traffic.ViolationCount,
		250,
	)
	fixture.AssertEqual(
		t,
		"other writes",
		len(filterRuleWrites(traffic))-len(traffic.Filter(http.MethodPost, rulesTable)),
		0,
	)
	fixture.AssertEqual(t, "rules", len(env.ListManagedRules()), 250)
	env.assertEmptyPlan()
}

func TestPolicyResource_InterruptedOrKilledCreate_ResumesWithoutDeletes(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(fmt.Sprint(signal), func(t *testing.T) {
			env := newTestEnv(t)
			env.InjectFault(http.MethodPost, rulesTable, 5, simulator.PassThrough)
			committed := env.injectAndNotify(http.MethodPost, true, simulator.NeverRespond)
			sendSignal := env.writeConfig(policyBlock("p", "all_users = 1", env.manyUsersArg(9, 5))).
				startApply("-lock=false")
			<-committed
			sendSignal(signal)
			traffic := env.captureTraffic(func() { env.apply().assertContains("adopts") })
			fixture.AssertEqual(t, "deletes", len(traffic.Filter(http.MethodDelete, rulesTable)), 0)
			fixture.AssertEqual(t, "rules", len(env.ListManagedRules()), 10)
		})
	}
}

func TestPolicyResource_ManyRules_ReadCountIsConstant(t *testing.T) {
	env := newTestEnv(t)
	users := env.manyUsersArg(150, 100)
	env.writeConfig(
		policyBlock(
			"p",
			endpointsArg(incidentEndpoint, problemEndpoint),
			users,
			"roles = { itil = 100 }",
			"all_users = 100",
		),
	)
	env.assertMaxRequests(304+10, "the first apply", func() { env.apply() })
	env.assertMaxRequests(1, "an unchanged plan", func() { env.assertEmptyPlan() })
	env.writeConfig(
		policyBlock(
			"p",
			endpointsArg(incidentEndpoint, problemEndpoint),
			users,
			"roles = { itil = 200 }",
			"all_users = 100",
		),
	)
	env.assertMaxRequests(2+5, "increasing one limit", func() { env.apply() })
}
