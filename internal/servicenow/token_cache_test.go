package servicenow

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var (
	externalMethods  = []AuthMethod{ActionsToken, ExternalToken}
	renewableMethods = []AuthMethod{ActionsToken, ExternalToken, TokenFile, ClientCredentialsGrant}
	issuerOptions    = simulator.IdentityOptions{TokenLifetime: 30 * time.Minute, RequiresSecretInHeader: true}
)

// tokenTestEnv is a testEnv whose instance trusts an external identity provider.
type tokenTestEnv struct {
	*testEnv
	issuer *simulator.IdentityProvider
}

func newTokenTestEnv(t *testing.T, method AuthMethod, options simulator.IdentityOptions) tokenTestEnv {
	t.Helper()
	env := tokenTestEnv{testEnv: newTestEnv(t, simulator.Options{})}
	env.issuer = env.StartIdentityProvider(options)
	t.Cleanup(env.issuer.Close)
	env.config.Credentials = map[AuthMethod]Credentials{
		ClientCredentialsGrant: simulatorOAuthClient,
		ActionsToken:           {OIDCAudience: simulator.Audience},
		TokenFile:              {AccessTokenFile: filepath.Join(t.TempDir(), "token")},
		ExternalToken: {
			TokenURL: env.issuer.TokenURL, Scopes: simulator.Scope,
			ClientID: simulator.ExternalClientID, ClientSecret: simulator.ExternalClientSecret,
		},
	}[method]
	env.config.ActionsJob.RequestToken = simulator.JobToken
	for _, variable := range env.issuer.JobEnvironment() {
		if value, ok := strings.CutPrefix(variable, "ACTIONS_ID_TOKEN_REQUEST_URL="); ok {
			env.config.ActionsJob.RequestURL = value
		}
	}
	env.rotateTokenFile()
	return env
}

// rotateTokenFile writes a new token to access_token_file, if that is set.
func (env tokenTestEnv) rotateTokenFile() {
	if path := env.config.Credentials.AccessTokenFile; path != "" {
		if err := os.WriteFile(path, []byte(env.issuer.IssueToken(simulator.Audience)+"\n"), 0o600); err != nil {
			env.t.Error(err)
		}
	}
}

func TestTokenCache_ExpiryDuringRetryDelay_RenewsBeforeRetry(t *testing.T) {
	for _, method := range renewableMethods {
		t.Run(string(method), func(t *testing.T) {
			env := newTokenTestEnv(t, method, issuerOptions)
			env.InjectFault("", simulator.RulesTable, 1, func(x *simulator.Exchange) {
				env.clockOffset.Add(int64(40 * time.Minute))
				env.rotateTokenFile()
				simulator.RespondQueueFull(x)
			})
			requireNoError(t, env.readRule(env.newClient()))
			traffic := env.DrainTraffic()
			assertEqual(t, "failed logins", traffic.FailedLoginCount, 0)
			assertEqual(t, "attempt count", len(traffic.Filter("", simulator.RulesTable)), 2)
		})
	}
}

func TestTokenCache_Status401_RenewsOnce(t *testing.T) {
	for _, method := range renewableMethods {
		t.Run(string(method), func(t *testing.T) {
			env := newTokenTestEnv(t, method, issuerOptions)
			env.InjectFault(http.MethodPatch, simulator.RulesTable, 1, func(x *simulator.Exchange) {
				env.RevokeTokens()
				env.rotateTokenFile()
				simulator.PassThrough(x)
			})
			id := env.AddRule(simulator.Row{"name": "before"})
			record, err := env.newClient().Update(t.Context(), rulesTable, id, Record{"name": "after"})
			requireNoError(t, err)
			assertEqual(t, "stored name", record["name"], "after")
			assertEqual(t, "failed logins", env.DrainTraffic().FailedLoginCount, 1)

			env.InjectFault(
				"",
				simulator.RulesTable,
				simulator.Always,
				simulator.RespondStatus(http.StatusUnauthorized),
			)
			err = env.readRule(env.newClient())
			assertErrorContains(t, err, "401 Unauthorized")
			assertEqual(t, "AuthError.Method", requireErrorType[*AuthError](t, err).Method, method)
			assertEqual(t, "attempt count", len(env.DrainTraffic().Filter("", simulator.RulesTable)), 2)
		})
	}
}

func TestTokenCache_ValidToken_IsReused(t *testing.T) {
	for _, method := range externalMethods {
		t.Run(string(method), func(t *testing.T) {
			env := newTokenTestEnv(t, method, issuerOptions)
			env.issuer.InjectFailures(http.StatusServiceUnavailable, http.StatusTooManyRequests)
			requireNoError(t, env.readConcurrently(env.newClient(), 5))
			assertEqual(t, "token requests, including 2 failures", len(env.issuer.RequestDumps()), 3)
		})
	}
}

func TestTokenCache_SingleUseTokens_StopsCaching(t *testing.T) {
	singleUse := simulator.IdentityOptions{TokenLifetime: time.Hour, VerifyJTI: true}
	for _, method := range externalMethods {
		t.Run(string(method), func(t *testing.T) {
			env := newTokenTestEnv(t, method, singleUse)
			requireNoError(t, env.readConcurrently(env.newClient(), 60))
			// Only requests that start before the second token is consumed can be rejected.
			if count := env.DrainTraffic().FailedLoginCount; count > 20 {
				t.Errorf("failed logins = %d, expected at most 20", count)
			}
		})
	}
	t.Run(string(TokenFile), func(t *testing.T) {
		env := newTokenTestEnv(t, TokenFile, singleUse)
		err := env.readConcurrently(env.newClient(), 2)
		assertEqual(t, "AuthError.Method", requireErrorType[*AuthError](t, err).Method, TokenFile)
	})
}

func TestIssuer_Rejection_IsReportedAndNotRetried(t *testing.T) {
	for phrase, c := range map[string]struct {
		method            AuthMethod
		invalidate        func(*Config)
		tokenRequestCount int
	}{
		// A client authentication error is retried once with the other authentication style.
		"invalid_client":    {ExternalToken, func(c *Config) { c.Credentials.ClientSecret += "x" }, 2},
		"invalid_scope":     {ExternalToken, func(c *Config) { c.Credentials.Scopes = "other" }, 1},
		"Bearer [redacted]": {ActionsToken, func(c *Config) { c.ActionsJob.RequestToken += "x" }, 1},
	} {
		t.Run(phrase, func(t *testing.T) {
			env := newTokenTestEnv(t, c.method, issuerOptions)
			c.invalidate(&env.config)
			assertErrorContains(t, env.readConcurrently(env.newClient(), 12), "identity provider at", phrase)
			assertEqual(t, "token requests", len(env.issuer.RequestDumps()), c.tokenRequestCount)
			env.assertRequestCount(0)
		})
	}
}

func TestIssuer_BothAuthStylesRejected_ReportsBothErrors(t *testing.T) {
	options := issuerOptions
	options.RequiresAudience = true
	env := newTokenTestEnv(t, ExternalToken, options)
	assertErrorContains(t, env.readRule(env.newClient()), "access_denied", "invalid_client")
}

func TestIssuer_TokenParameters_AreValidatedAndSent(t *testing.T) {
	env := newTokenTestEnv(
		t,
		ExternalToken,
		simulator.IdentityOptions{TokenLifetime: time.Hour, RequiresAudience: true},
	)
	assertErrorContains(t, env.readRule(env.newClient()), "access_denied")

	env.config.Credentials.TokenParameters = "audience=" + simulator.Audience + "\n"
	requireNoError(t, env.readRule(env.newClient()))

	for parameters, phrase := range map[string]string{
		simulator.ExternalClientSecret: "requires a name and a value",
		"audience=a&scope=x":           "cannot contain scope",
	} {
		env.config.Credentials.TokenParameters = parameters
		_, err := New(env.config)
		assertErrorContains(t, err, phrase)
	}
}
