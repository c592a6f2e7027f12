package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const gatewayHeadersEnv = "SERVICENOW_HEADERS=" + simulator.GatewayHeader + ": " + simulator.GatewayKey

// startGateway starts a gateway that serves the instance under /snow, and configures the provider to use it.
func (env *testEnv) startGateway() *simulator.Gateway {
	gateway := simulator.StartGateway(map[string]*simulator.Instance{"/snow": env.Instance})
	env.t.Cleanup(gateway.Close)
	env.setenv("SERVICENOW_INSTANCE_URL="+gateway.URL+"/snow", gatewayHeadersEnv)
	return gateway
}

func formatProviderBlock(lines ...string) string {
	return fmt.Sprintf("provider \"servicenow\" {\n  %s\n}\n", strings.Join(lines, "\n  "))
}

func (env *testEnv) readStateText() commandOutput {
	env.t.Helper()
	state, err := env.workspace.ReadFile("terraform.tfstate")
	fixture.RequireNoError(env.t, err)
	return env.newOutput(state)
}

// echoHeaders responds with a 502 whose body contains the request headers.
func echoHeaders(x *simulator.Exchange) {
	x.Send(
		simulator.NewErrorResponse(
			http.StatusBadGateway,
			"Upstream failed",
			fmt.Sprint("Request headers: ", x.Header()),
		),
	)
}

func TestGateway_PrefixAndHeaders_ApplyToEveryRequest(t *testing.T) {
	env := newTestEnv(t)
	gateway := env.startGateway()
	env.setCredentials(oauthClientVariables)
	env.setenv("TF_LOG=TRACE", "SERVICENOW_HEADERS=Other: replaced-by-the-block")
	env.InjectFault(http.MethodPost, rulesTable, 1, echoHeaders)
	block := formatProviderBlock(
		fmt.Sprintf(`instance_url = "%s/snow/now/nav/ui/classic/params/target/home.do"`, gateway.URL),
		fmt.Sprintf(`headers = { subscription-key = "%s\n", unset = null }`, simulator.GatewayKey),
	)
	traffic := env.captureTraffic(func() {
		env.writeConfig(block, ruleBlock("a")).
			apply().
			assertContains("Subscription-Key:[[redacted]]").
			assertNotContains(secrets...).
			assertNotContains("Other:")
	})
	fixture.AssertEqual(t, "token was requested", len(traffic.Filter("", simulator.TokenEndpoint)) > 0, true)
	fixture.AssertEqual(t, "requests outside the prefix", gateway.UnroutedCount(), 0)
	fixture.AssertEqual(t, "instance", env.readStateRules()["a"].getAttribute("instance"), "127.0.0.1/snow")
	env.readStateText().assertNotContains(secrets...)
	env.assertStateMatchesServer(1)
}

func TestGateway_DifferentPrefix_IsDifferentInstance(t *testing.T) {
	env := newTestEnv(t)
	other, err := simulator.Start(simulator.Options{})
	fixture.RequireNoError(t, err)
	defer other.Close()
	gateway := simulator.StartGateway(map[string]*simulator.Instance{"/test": env.Instance, "/prod": other})
	defer gateway.Close()
	env.setenv(gatewayHeadersEnv, "SERVICENOW_INSTANCE_URL="+gateway.URL+"/test/")
	env.writeConfig(ruleBlock("a")).apply()

	env.setenv("SERVICENOW_INSTANCE_URL="+gateway.URL+"/prod", "SERVICENOW_FORMER_HOSTS=127.0.0.1")
	env.applyExpectingError().assertContains("recorded for 127.0.0.1/test, but the provider is set to 127.0.0.1/prod")
	fixture.AssertEqual(t, "rules on the other instance", len(other.ListManagedRules()), 0)
}

func TestGateway_FormerHosts_MigratesStateInBothDirections(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(ruleBlock("a")).apply()
	env.startGateway()
	env.runExpectingError("plan").assertContains(`add "127.0.0.1" to former_hosts`)
	env.writeConfig(formatProviderBlock(`former_hosts = [null, "127.0.0.1"]`), ruleBlock("a")).apply()
	env.writeConfig(ruleBlock("a")).assertEmptyPlan()

	env.setenv("SERVICENOW_INSTANCE_URL=" + env.URL)
	env.runExpectingError("plan").assertContains(`add "127.0.0.1/snow" to former_hosts`)
	env.writeConfig(formatProviderBlock(`former_hosts = ["127.0.0.1/snow"]`), ruleBlock("a")).apply()
	fixture.AssertEqual(t, "instance", env.readStateRules()["a"].getAttribute("instance"), "127.0.0.1")
	env.assertStateMatchesServer(1)
}
