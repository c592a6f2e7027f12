package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

// newFrozenClockEnv returns an environment whose simulator has a fixed clock, so that only a reset clears the counts.
func newFrozenClockEnv(t *testing.T) *testEnv {
	t.Helper()
	return newTestEnvWithOptions(t, simulator.Options{Now: func() time.Time { return startTime }})
}

// countViolations sends requestCount requests as the user itil, and returns how many the instance rejected.
func (env *testEnv) countViolations(requestCount int) int {
	env.t.Helper()
	violationCount, err := env.SendRequests(
		env.t.Context(),
		"itil",
		http.MethodGet,
		"/api/now/v2/table/incident",
		requestCount,
	)
	fixture.RequireNoError(env.t, err)
	return violationCount
}

func formatResetTrigger(value string) string { return fmt.Sprintf("reset_trigger = %q", value) }

func TestResetTrigger_Signal_RestoresLimit(t *testing.T) {
	for _, stopSignal := range stopSignals {
		t.Run(stopSignal.String(), func(t *testing.T) {
			env := newFrozenClockEnv(t)
			env.writeConfig(ruleBlock("a")).apply()
			// The create never gets a response, so its cancellation shows that the provider has received the signal.
			interrupted := make(chan struct{})
			createReceived := env.injectAndNotify(http.MethodPost, false, func(x *simulator.Exchange) {
				simulator.NeverRespond(x)
				close(interrupted)
			})
			limitChanged := env.injectAndNotify(http.MethodPatch, true, func(x *simulator.Exchange) {
				<-interrupted
				simulator.DropConnection(x)
			})
			sendSignal := env.writeConfig(ruleBlock("a", formatResetTrigger("one")), ruleBlock("b", `user = "admin"`)).
				startApply()
			<-createReceived
			<-limitChanged
			sendSignal(stopSignal)
			env.assertColumns("a", row{"requests": "100"})
		})
	}
}

func TestResetAction_LimitEditedAfterPlan_RestoresActualLimit(t *testing.T) {
	skipUnlessSupported(t, "actions", toolchain.AllFeaturesVersion)
	env := newFrozenClockEnv(t)
	id := env.AddRule(row{"name": "a", "requests": "2"})
	fixture.AssertEqual(t, "violations", env.countViolations(3), 1)
	formatActionBlock := func(label, id string) string {
		return fmt.Sprintf("action \"servicenow_rate_limit_reset\" %q {\n config {\n rule_id = %q\n }\n}", label, id)
	}
	env.writeConfig(formatActionBlock("a", id), formatActionBlock("b", id), formatActionBlock("typo", "typo"),
		`resource "terraform_data" "both" {
  for_each = { a = 1, b = 2 }
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.servicenow_rate_limit_reset.a, action.servicenow_rate_limit_reset.b]
    }
  }
}`).
		plan("-out=plan")
	env.UpdateRow(rulesTable, id, row{"requests": "3"})
	env.mustRun("apply", "plan").assertContains(`Reset this hour's counts for "a"`)
	env.assertColumns("a", row{"requests": "3"})
	fixture.AssertEqual(t, "violations", env.countViolations(3), 0)

	env.applyExpectingError("-invoke=action.servicenow_rate_limit_reset.typo").assertContains(`no rule "typo"`)
}
