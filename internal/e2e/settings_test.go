package e2e

import (
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestProviderSettings_Fraction_IsNotReportedAsProviderBug(t *testing.T) {
	env := newTestEnv(t)
	env.setenv("SERVICENOW_PAGE_SIZE=99.5")
	env.writeConfig(formatProviderBlock("max_attempts = 10 / 4"), ruleBlock("a"))
	env.runExpectingError("plan").
		assertContains("2.5 is not an integer", "ceil(2.5)", "ceil(99.5)").
		assertNotContains("error in the provider")

	env.writeConfig(formatProviderBlock("max_attempts = ceil(10 / 4)", "page_size = 50.0"), ruleBlock("a")).plan()
}

func TestProviderSettings_UnknownValue_DoesNotUseEnvironment(t *testing.T) {
	env := newTestEnv(t)
	other, err := simulator.Start(simulator.Options{})
	fixture.RequireNoError(t, err)
	defer other.Close()
	config := strings.ReplaceAll(`
resource "terraform_data" "url" { input = "URL" }
provider "servicenow" { instance_url = terraform_data.url.output }`, "URL", other.URL)

	traffic := env.captureTraffic(func() {
		env.writeConfig(config, `data "servicenow_rate_limit_rules" "all" {}`).
			runExpectingError("plan").
			assertContains("not known until apply")
		env.writeConfig(config, ruleBlock("a")).apply()
	})
	fixture.AssertEqual(t, "requests to the environment's instance", len(traffic.Requests), 0)
	fixture.AssertEqual(t, "rules on the block's instance", len(other.ListManagedRules()), 1)
}

func TestHeadroom_Infinity_FailsValidation(t *testing.T) {
	env := newTestEnv(t)
	for _, source := range []string{"rate_limit_usage", "rate_limit_callers"} {
		env.writeConfig(dataBlock(source, "all", "headroom = 1 / 0")).
			runExpectingError("plan").
			assertContains("fraction from 0 to 4")
	}
}

func TestDiagnostics_LongInvalidValue_IsTruncated(t *testing.T) {
	env := newTestEnv(t)
	const long = `format("%5000s", "x")`
	for _, block := range []string{
		ruleBlock("a", "apply_to = "+long), policyBlock("p", "on_throttle = "+long),
		formatProviderBlock(`max_wait = replace(`+long+`, " ", "x")`) + ruleBlock("a"),
	} {
		if printed := env.writeConfig(block).runExpectingError("plan"); len(printed.raw) > 2000 {
			t.Errorf("the error has %d bytes:\n%s", len(printed.raw), printed.raw)
		}
	}
}
