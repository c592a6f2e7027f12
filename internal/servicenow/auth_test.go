package servicenow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

var (
	testTable        = Table{Name: "t", Columns: []string{"sys_id"}}
	basicCredentials = Credentials{Username: "u", Password: "the-password"}
	oauthCredentials = Credentials{ClientID: "i", ClientSecret: "the-client-secret"}
)

// newTestConfig starts a server with handler and returns a configuration for it.
func newTestConfig(t *testing.T, credentials Credentials, handler http.HandlerFunc) Config {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newConfigForURL(t, server.URL, credentials)
}

func newConfigForURL(t *testing.T, instanceURL string, credentials Credentials) Config {
	t.Helper()
	parsedURL, err := ParseInstanceURL(instanceURL)
	requireNoError(t, err)
	return Config{
		URL:         parsedURL,
		Credentials: credentials,
		PageSize:    5000,
		Now:         time.Now,
		Observe:     func(context.Context, throttle.Event) {},
		Policy: throttle.Policy{
			MaxWait:          time.Minute,
			MaxAttempts:      2,
			InitialBackoff:   time.Millisecond,
			MaxBackoff:       time.Millisecond,
			RequestTimeout:   time.Minute,
			MaxConcurrent:    10,
			MaxResponseBytes: 1 << 26,
		},
	}
}

func newTestClient(t *testing.T, credentials Credentials, handler http.HandlerFunc) *Client {
	t.Helper()
	client, err := New(newTestConfig(t, credentials, handler))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func writeRawResponse(w http.ResponseWriter, text string) {
	connection, _, _ := http.NewResponseController(w).Hijack()
	_, _ = io.WriteString(connection, text)
	_ = connection.Close()
}

func TestInsert_TokenRequestFails_IsNotIndeterminate(t *testing.T) {
	for name, response := range map[string]string{
		"503":          "HTTP/1.1 503 x\r\n\r\n",
		"429":          "HTTP/1.1 429 x\r\nX-RateLimit-Rule: the-client-secret\r\n\r\n",
		"403":          "HTTP/1.1 403 x\r\n\r\nthe-client-secret",
		"no token":     "HTTP/1.1 200 OK\r\n\r\nthe-client-secret",
		"dropped":      "",
		"not HTTP":     "the-client-secret\r\n\r\n",
		"redirect":     "HTTP/1.1 307 x\r\nLocation: /the-client-secret\r\n\r\n",
		"bad redirect": "HTTP/1.1 307 x\r\nLocation: /%zz?session=the-secret\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			client := newTestClient(t, oauthCredentials, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != tokenPath {
					t.Errorf("request path = %s, expected %s", r.URL.Path, tokenPath)
				}
				_, _ = io.Copy(io.Discard, r.Body)
				writeRawResponse(w, response)
			})
			_, err := client.Insert(t.Context(), testTable, Record{}, func(context.Context) (bool, error) {
				t.Error("isCommitted was called for an unsent request")
				return false, nil
			})
			if err == nil || MayHaveCommitted(err) || strings.Contains(err.Error(), "secret") {
				t.Errorf(
					"Insert() = %v with MayHaveCommitted %t, expected a redacted error and false",
					err,
					MayHaveCommitted(err),
				)
			}
		})
	}
}

func TestUpdate_CanceledWhileWaitingForProbe_IsNotIndeterminate(t *testing.T) {
	arrived := make(chan struct{})
	release := make(chan struct{})
	config := newTestConfig(t, basicCredentials, func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		w.WriteHeader(http.StatusNoContent)
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config.Observe = func(_ context.Context, event throttle.Event) {
		if event.Method == http.MethodPatch {
			cancel()
		}
	}
	client, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	var first sync.WaitGroup
	first.Go(func() { _ = client.Delete(t.Context(), testTable, "a") })
	<-arrived
	_, err = client.WithCancelGracePeriod(0).Update(ctx, testTable, "b", Record{})
	close(release)
	first.Wait()
	if !errors.Is(err, context.Canceled) || MayHaveCommitted(err) {
		t.Errorf("Update() = %#v, expected a cancellation that is not indeterminate", err)
	}
}

func TestTransport_MalformedResponse_ErrorIsRedacted(t *testing.T) {
	for name, response := range map[string]string{
		"status":  "the-password" + strings.Repeat("x", 3000) + "\r\n\r\n",
		"header":  "HTTP/1.1 200 OK\r\nthe-password\r\n\r\n",
		"trailer": "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nthe-password\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			client := newTestClient(
				t,
				basicCredentials,
				func(w http.ResponseWriter, _ *http.Request) { writeRawResponse(w, response) },
			)
			text := fmt.Sprint(client.Delete(t.Context(), testTable, "a"))
			if !strings.Contains(text, "[redacted]") || strings.Contains(text, "the-password") || len(text) > 700 {
				t.Errorf("Delete() = %s, expected redacted text of at most 700 bytes", text)
			}
		})
	}
}

func TestAuth_GatewayError_DoesNotValidateCredentials(t *testing.T) {
	var failedLogins atomic.Int64
	client := newTestClient(t, basicCredentials, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "blocked") {
			http.Error(w, "Blocked by policy", http.StatusForbidden)
			return
		}
		failedLogins.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	})
	_ = client.Delete(t.Context(), Table{Name: "blocked"}, "a")
	for range 6 {
		_ = client.Delete(t.Context(), testTable, "a")
	}
	if failedLogins.Load() != 1 {
		t.Errorf("failed logins = %d, expected 1", failedLogins.Load())
	}
}

func TestNew_InvalidTokenSource_Fails(t *testing.T) {
	file := func(content string) Credentials {
		path := filepath.Join(t.TempDir(), "token")
		err := os.WriteFile(path, []byte(content), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		return Credentials{AccessTokenFile: path}
	}
	tokenURL := func(text string) Credentials { return Credentials{ClientID: "i", ClientSecret: "s", TokenURL: text} }
	for cause, credentials := range map[string]Credentials{
		"cannot be read":    {AccessTokenFile: filepath.Join(t.TempDir(), "a-secret-in-place-of-a-path")},
		"is empty":          file("\n"),
		"one line":          file("a-secret\nmore"),
		"id-token: write":   {OIDCAudience: "a"},
		"must use https":    tokenURL("http://login.example/token"),
		"user name or pass": tokenURL("https://me:a-secret@login.example/token"),
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := New(newTestConfig(t, credentials, http.NotFound))
			text := fmt.Sprint(err)
			if !strings.Contains(text, cause) || strings.Contains(text, "a-secret") {
				t.Errorf("New() error = %q, expected %q without the secret", text, cause)
			}
		})
	}
}

var simulatorOAuthClient = Credentials{ClientID: simulator.ClientID, ClientSecret: simulator.ClientSecret}

func TestAuth_IncorrectSecret_CausesOneFailedLogin(t *testing.T) {
	const id, secret, suffix = simulator.ClientID, simulator.ClientSecret, "-incorrect"
	for method, credentials := range map[AuthMethod]Credentials{
		BasicAuth:              {Username: "admin", Password: simulator.Password + suffix},
		ClientCredentialsGrant: {ClientID: id, ClientSecret: secret + suffix},
		PasswordGrant: {
			ClientID: id, ClientSecret: secret, Username: "admin", Password: simulator.Password + suffix,
		},
		RefreshGrant: {ClientID: id, ClientSecret: secret, RefreshToken: simulator.RefreshToken + suffix},
		BearerToken:  {AccessToken: simulator.AccessToken + suffix},
		APIKey:       {APIKey: simulator.APIKey + suffix},
	} {
		t.Run(string(method), func(t *testing.T) {
			env := newTestEnv(t, simulator.Options{})
			env.config.Credentials = credentials
			err := env.readConcurrently(env.newClient(), 12)
			assertErrorContains(t, err, "401 Unauthorized")
			assertEqual(t, "AuthError", *requireErrorType[*AuthError](t, err), AuthError{Method: method, Status: 401})
			assertEqual(t, "failed logins", env.DrainTraffic().FailedLoginCount, 1)
		})
	}
}

func TestAuth_Status401AfterSuccess_StopsRequests(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	client := env.newClient()
	requireNoError(t, env.readRule(client))
	env.InjectFault("", "", simulator.Always, simulator.RespondStatus(http.StatusUnauthorized))
	for range 6 {
		_, err := client.Insert(t.Context(), rulesTable, Record{}, nil)
		_ = requireErrorType[*AuthError](t, err)
	}
	assertEqual(t, "POST count", len(env.DrainTraffic().Filter(http.MethodPost, "")), 1)
}

func TestAuth_TransientTokenEndpointFailure_IsRetried(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	env.config.Credentials = simulatorOAuthClient
	for _, fault := range []simulator.Fault{
		simulator.RespondStatus(503), simulator.DropConnection, simulator.RespondQueueFull,
	} {
		env.InjectFault("", simulator.TokenEndpoint, 1, fault)
	}
	requireNoError(t, env.readRule(env.newClient()))
	env.assertRequestCount(5)
}

func TestAuth_TokenEndpointRedirect_IsNotRetried(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	env.config.Credentials = simulatorOAuthClient
	env.InjectFault("", simulator.TokenEndpoint, 1, simulator.RedirectToSSO)
	assertErrorContains(t, env.readRule(env.newClient()), "redirects are not followed")
	env.assertRequestCount(1)
}

func TestAuth_GatewayRejection_ErrorHasRedactedBody(t *testing.T) {
	for name, credentials := range map[string]Credentials{"basic": basicCredentials, "OAuth": simulatorOAuthClient} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Options{})
			gateway := simulator.StartGateway(map[string]*simulator.Instance{"/snow": env.Instance})
			defer gateway.Close()
			env.config = newConfigForURL(t, gateway.URL+"/snow", credentials)
			assertErrorContains(t, env.readRule(env.newClient()),
				"401 Unauthorized", nonInstanceFormat, "missing subscription key")

			env.config.Headers = http.Header{simulator.GatewayHeader: {simulator.GatewayKey + "-incorrect"}}
			assertErrorContains(t, env.readRule(env.newClient()),
				"403 Forbidden", nonInstanceFormat, "No subscription has the key [redacted]")
		})
	}
}

func TestAuth_PasswordGrantDisabled_ClientCredentialsGrantWorks(t *testing.T) {
	env := newTestEnv(t, simulator.Options{DisablesPasswordGrant: true})
	env.config.Credentials.ClientID, env.config.Credentials.ClientSecret = simulator.ClientID, simulator.ClientSecret
	err := env.readConcurrently(env.newClient(), 12)
	assertEqual(t, "AuthError.Method", requireErrorType[*AuthError](t, err).Method, PasswordGrant)
	env.assertRequestCount(1)

	env.config.Credentials = simulatorOAuthClient
	requireNoError(t, env.readRule(env.newClient()))
}
