package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// tokenTestEnv is a testEnv whose instance trusts an external identity provider.
type tokenTestEnv struct {
	*testEnv
	issuer *simulator.IdentityProvider
}

func newTokenTestEnv(t *testing.T, setting string, options simulator.IdentityOptions) tokenTestEnv {
	t.Helper()
	env := tokenTestEnv{testEnv: newTestEnv(t)}
	env.issuer = env.StartIdentityProvider(options)
	t.Cleanup(env.issuer.Close)
	switch setting {
	case "oidc_audience":
		env.setCredentials("SERVICENOW_OIDC_AUDIENCE=" + simulator.Audience)
		env.setenv(env.issuer.JobEnvironment()...)
	case "token_url":
		env.setCredentials("SERVICENOW_TOKEN_URL=" + env.issuer.TokenURL)
		env.setenv("SERVICENOW_SCOPES="+simulator.Scope,
			"SERVICENOW_CLIENT_ID="+simulator.ExternalClientID,
			"SERVICENOW_CLIENT_SECRET="+simulator.ExternalClientSecret)
	case "access_token_file":
		path := filepath.Join(t.TempDir(), "token")
		fixture.RequireNoError(t, os.WriteFile(path, []byte(env.issuer.IssueToken(simulator.Audience)+"\n"), 0o600))
		env.setCredentials("")
		env.setenv("SERVICENOW_ACCESS_TOKEN_FILE=" + path)
	}
	return env
}

var (
	tokenSettings         = []string{"oidc_audience", "token_url", "access_token_file"}
	longLivedTokenOptions = simulator.IdentityOptions{TokenLifetime: time.Hour, RequiresSecretInHeader: true}
)

func TestTokenAuth_SecretsAreSentOnlyToTheirServer(t *testing.T) {
	for _, setting := range tokenSettings {
		t.Run(setting, func(t *testing.T) {
			env := newTokenTestEnv(t, setting, longLivedTokenOptions)
			env.startGateway()
			env.setenv("TF_LOG=TRACE")
			env.InjectFault(http.MethodPost, rulesTable, 1, echoHeaders)
			env.InjectFault("", "", simulator.Always, func(x *simulator.Exchange) {
				received := fmt.Sprint(x.Header(), x.Query, x.Body)
				env.newOutput(received).assertNotContains(simulator.JobToken, simulator.ExternalClientSecret)
				simulator.PassThrough(x)
			})
			traffic := env.captureTraffic(func() {
				env.writeConfig(ruleBlock("a")).
					apply().
					assertContains("Authorization:[Bearer [redacted]]").
					assertNotContains(secrets...)
			})
			fixture.AssertEqual(
				t,
				"requests for the instance's tokens",
				len(traffic.Filter("", simulator.TokenEndpoint)),
				0,
			)
			env.newOutput(strings.Join(env.issuer.RequestDumps(), "\n")).
				assertNotContains(simulator.GatewayKey, "JSESSIONID")
			env.readStateText().assertNotContains(secrets...)
			env.assertStateMatchesServer(1)
		})
	}
}

func TestTokenAuth_SettingsInBlock_OverrideEnvironmentCredentials(t *testing.T) {
	env := newTokenTestEnv(t, "oidc_audience", longLivedTokenOptions)
	env.setCredentials("SERVICENOW_OIDC_AUDIENCE= SERVICENOW_API_KEY=wrong")
	env.writeConfig(formatProviderBlock(fmt.Sprintf("oidc_audience = %q", simulator.Audience)), ruleBlock("a")).apply()

	tokenURL := fmt.Sprintf("token_url = %q", env.issuer.TokenURL)
	env.writeConfig(formatProviderBlock(tokenURL), ruleBlock("a"))
	env.runExpectingError("plan").
		assertContains("requires both client_id and client_secret", "none are read from the environment")
	env.writeConfig(formatProviderBlock(
		tokenURL,
		fmt.Sprintf("client_id = %q", simulator.ExternalClientID),
		fmt.Sprintf("client_secret = %q", simulator.ExternalClientSecret),
		fmt.Sprintf("scopes = [null, %q]", simulator.Scope),
	), ruleBlock("a")).assertEmptyPlan()
}

func TestTokenAuth_RefreshTokenRotatedByPlan_ExplainsApplyFailure(t *testing.T) {
	env := newTokenTestEnv(t, "token_url", longLivedTokenOptions)
	env.setenv(refreshTokenVariable)
	env.writeConfig(policyBlock("p", "all_users = 5")).applyExpectingError().
		assertContains("invalid_grant", "rotates refresh tokens", "the plan has already used it",
			"client credentials grant").assertNotContains(secrets...)
}
