package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestImport_NonCanonicalStoredEndpoint_IsDrift(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.AddRule(row{"table": "Incident", "requests": "2"})
	resource, config := env.newResource(), newConfig(limits{"*": 2})
	plan := resource.planImport(config)
	assertDriftProblems(t, plan, "altered")
	plan.apply().requireSuccess()
	fixture.AssertEqual(t, "violations", env.SimulateRequests("itil", "incident", 5), 3)
	resource.assertEmptyPlan(config)
}

func TestImport_UserNameWithSpaces_IsNotReportedAsRenamed(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.AddUser(" padded ")
	env.addRule(incidents, " padded ", 100)
	resource, config := env.newResource(), newConfig(limits{" padded ": 100})
	resource.planImport(config).apply().requireSuccess()
	resource.assertEmptyPlan(config).assertNoFindings()
}

func TestImport_InvalidEndpoints_ReturnsError(t *testing.T) {
	for expected, texts := range map[string][]string{
		`"incident" is not an endpoint`: {incidents, "incident"},
		"the import ID has none":        {"", " "},
	} {
		t.Run(expected, func(t *testing.T) {
			if _, err := parseEndpoints(texts); !strings.Contains(fmt.Sprint(err), expected) {
				t.Errorf("parseEndpoints(%q) error = %v, expected it to contain %q", texts, err, expected)
			}
		})
	}
}

func TestImport_ThrottlesUserAtTwoLimits_SuggestsLaterApply(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	for endpoint, table := range map[string]string{incidents: "incident", problems: "problem"} {
		env.addRule(endpoint, "*", 100)
		env.SimulateRequests("itil", table, 9)
	}
	reduced := newConfig(limits{"*": 5}, incidents, problems)
	reduced.Overrides, reduced.Accepted = []Limits{newLimits(limits{"*": 6}, problems)}, limits{"itil": 5}
	resource := env.newResource()
	resource.planImport(reduced).requireFailure("would throttle 1 user", "reduce them in a later apply").
		assertNotContains("itil = 4")

	resource.planImport(newConfig(limits{"*": 100}, incidents, problems)).apply().requireSuccess()
	resource.apply(reduced).requireSuccess("will throttle 1 user")
}
