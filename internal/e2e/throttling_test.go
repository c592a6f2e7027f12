package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func (env *testEnv) limitServiceAccount(resource, limit string) string {
	return env.AddRule(row{
		"name":         "Throttle " + resource,
		"api_resource": resource,
		"table":        rulesTable,
		"requests":     limit,
		"type":         "User",
		"user":         env.userID(simulator.ServiceAccount),
	})
}

// injectAndNotify injects fault once, and returns a channel that is closed when a request triggers it.
func (env *testEnv) injectAndNotify(method string, isCommitted bool, fault simulator.Fault) <-chan struct{} {
	done := make(chan struct{})
	env.InjectFault(method, rulesTable, 1, func(x *simulator.Exchange) {
		if isCommitted {
			x.Execute()
		}
		close(done)
		fault(x)
	})
	return done
}

func TestApply_QuotaExhausted_WaitsAndConverges(t *testing.T) {
	for name, quirks := range map[string]simulator.Quirks{
		"seconds":               {},
		"a date and no headers": {RetryAfterIsDate: true, OmitsRateLimitHeaders: true},
	} {
		t.Run(name, func(t *testing.T) {
			// A clock skew of 24 hours exposes any comparison of Retry-After with the local clock.
			env := newTestEnvWithOptions(
				t,
				simulator.Options{
					Window: 2 * time.Second,
					Quirks: quirks,
					Now:    func() time.Time { return time.Now().Add(24 * time.Hour) },
				},
			)
			id := env.limitServiceAccount("POST /now/v2/table/{tableName}", "3")
			env.setenv("SERVICENOW_MAX_ATTEMPTS=1", "SERVICENOW_MAX_WAIT=1m", "TF_LOG_PROVIDER=WARN")

			printed := env.writeConfig(env.manyRulesBlock(7)).
				apply().
				assertContains("Waited for the instance", "limit 3 per hour", "[WARN]", "Waiting",
					"table="+rulesTable, "in_flight=",
					"throttled=", "retries=")
			if !quirks.OmitsRateLimitHeaders {
				printed.assertContains("under rate limit rule " + id)
			}
			env.assertStateMatchesServer(7)
		})
	}
}

func TestInterrupt_DuringRetryDelay_KeepsCreatedRules(t *testing.T) {
	env := newTestEnv(t)
	env.InjectFault(http.MethodPost, rulesTable, 1, simulator.PassThrough)
	waiting := env.injectAndNotify(http.MethodPost, false, simulator.RespondRateLimited("rule", "3000"))
	dependent := ruleBlock("b", `user = "itil"`, "depends_on = [servicenow_rate_limit_rule.a]")
	signal := env.writeConfig(ruleBlock("a"), dependent).
		startApply()
	<-waiting
	signal(syscall.SIGINT).assertContains("The operation was interrupted")
	env.assertStateMatchesServer(1)
}

func TestInterrupt_DuringPlanPhase_EndsRetryDelay(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(env.manyRulesBlock(25)).apply()
	env.setenv("SERVICENOW_MAX_WAIT=2m") // limits the duration of a failing test
	waiting := env.injectAndNotify(http.MethodGet, false, simulator.RespondRateLimited("rule", "100"))
	signal := env.startApply()
	<-waiting
	signal(syscall.SIGINT).assertContains("Unable to read rate limit rule", "The operation was interrupted")
	env.assertStateMatchesServer(25)
}

// stopSignals are the signals sent by Ctrl-C and by a canceled CI job.
var stopSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}

func TestInterrupt_DuringPendingCreate_LeavesNoOrphan(t *testing.T) {
	for _, stop := range stopSignals {
		t.Run(stop.String(), func(t *testing.T) {
			env := newTestEnv(t)
			committed := env.injectAndNotify(http.MethodPost, true, simulator.NeverRespond)
			signal := env.writeConfig(ruleBlock("a")).startApply()
			<-committed
			signal(stop).assertContains("recorded in state as tainted")
			env.assertStateMatchesServer(1)
			env.apply()
			env.assertStateMatchesServer(1)
		})
	}
}
