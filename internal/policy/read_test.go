package policy

import (
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// assertDriftProblems fails the test unless the problems in the drift of plan, joined by spaces, equal expected.
func assertDriftProblems(t *testing.T, plan *savedPlan, expected string) {
	t.Helper()
	var problems []string
	for _, drift := range plan.change.State.Drift {
		problems = append(problems, string(drift.Problem))
	}
	fixture.AssertEqual(t, "drift", strings.Join(problems, " "), expected)
}

func TestRead_PolicyWithNoLimits_ReportsEveryRuleAsDrift(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(nil))
	env.addRule(incidents, "*", 100)
	plan := resource.plan(newConfig(nil))
	assertDriftProblems(t, plan, "extra")
	plan.apply().requireSuccess()
	env.assertRules(incidents, "")
}

func TestRead_OverrideEditedToPolicyLimit_ReportsDrift(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	config := newConfig(limits{"*": 1000}, incidents, problems).withOverride(problems, limits{"*": 100})
	resource := env.create(config)
	env.editRule(problems, "*", 1000)
	plan := resource.plan(config)
	assertDriftProblems(t, plan, "altered")
	plan.apply().requireSuccess()
	env.assertRules(problems, "*=100")
}
