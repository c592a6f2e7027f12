package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const (
	oauthClientVariables = "SERVICENOW_CLIENT_ID=" + simulator.ClientID +
		" SERVICENOW_CLIENT_SECRET=" + simulator.ClientSecret
	basicAuthEnv         = "SERVICENOW_USERNAME=terraform SERVICENOW_PASSWORD=" + simulator.Password
	refreshTokenVariable = "SERVICENOW_REFRESH_TOKEN=" + simulator.RefreshToken
)

// authMethods maps each authentication method to its environment variables.
var authMethods = map[string]string{
	"basic":              basicAuthEnv,
	"client credentials": oauthClientVariables,
	"password grant":     oauthClientVariables + " " + basicAuthEnv,
	"refresh grant":      oauthClientVariables + " " + refreshTokenVariable,
	"bearer token":       "SERVICENOW_ACCESS_TOKEN=" + simulator.AccessToken,
	"API key":            "SERVICENOW_API_KEY=" + simulator.APIKey,
}

var secrets = []string{
	simulator.Password, simulator.ClientSecret, simulator.RefreshToken, simulator.AccessToken, simulator.APIKey,
	simulator.IssuedTokenPrefix, simulator.GatewayKey,
	simulator.ExternalClientSecret, simulator.JobToken, simulator.ExternalTokenMarker,
	base64.StdEncoding.EncodeToString([]byte(simulator.ServiceAccount + ":" + simulator.Password)),
}

func (env *testEnv) setCredentials(variables string) {
	env.setenv("SERVICENOW_USERNAME=", "SERVICENOW_PASSWORD=")
	env.setenv(strings.Fields(variables)...)
}

func TestAuth_EachMethod_KeepsSecretsOutOfLogsAndState(t *testing.T) {
	for name, variables := range authMethods {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t)
			env.setCredentials(variables)
			env.setenv("TF_LOG=TRACE")
			env.InjectFault(http.MethodPost, rulesTable, 1, echoHeaders)
			env.writeConfig(ruleBlock("a")).
				apply().
				assertContains("Upstream failed", "[redacted]").
				assertNotContains(secrets...)
			env.assertStateMatchesServer(1)
			env.readStateText().assertNotContains(secrets...)
		})
	}
}

func TestAuth_IncorrectPassword_CausesOneFailedLoginPerRun(t *testing.T) {
	env := newTestEnv(t)
	env.setenv("SERVICENOW_PASSWORD=wrong", "SERVICENOW_PLAN_REVIEW=false")
	fixture.AssertEqual(
		t,
		"failed logins",
		env.captureTraffic(func() { env.writeConfig(env.manyRulesBlock(12)).applyExpectingError() }).FailedLoginCount,
		1,
	)
}

func TestAuth_Status401FromOneTable_DoesNotFailApply(t *testing.T) {
	env := newTestEnv(t)
	env.InjectFault("", simulator.TablesTable, simulator.Always, simulator.RespondStatus(http.StatusUnauthorized))
	env.writeConfig(ruleBlock("a")).apply().assertContains("Plan review skipped the check of tables")
	env.assertStateMatchesServer(1)
}

// certificate is a self-signed certificate that also serves as its own CA.
type certificate struct {
	pair      tls.Certificate
	pool      *x509.CertPool
	text, key string
}

func newCertificate(t *testing.T, name string) certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	fixture.RequireNoError(t, err)
	template := &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               pkix.Name{CommonName: name},
		DNSNames:              []string{name},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	fixture.RequireNoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	fixture.RequireNoError(t, err)
	c := certificate{
		pool: x509.NewCertPool(),
		text: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}
	c.pool.AppendCertsFromPEM([]byte(c.text))
	c.pair, err = tls.X509KeyPair([]byte(c.text), []byte(c.key))
	fixture.RequireNoError(t, err)
	return c
}

func TestAuth_MutualTLSWithPrivateCA(t *testing.T) {
	server := newCertificate(t, "localhost")
	client := newCertificate(t, simulator.ServiceAccount)
	env := newTestEnvWithOptions(t, simulator.Options{TLS: &tls.Config{
		Certificates: []tls.Certificate{server.pair},
		ClientCAs:    client.pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}})
	env.writeConfig(ruleBlock("a")).applyExpectingError().assertContains("set ca_certificate")
	env.setenv("SERVICENOW_CA_CERTIFICATE=" + server.text)
	env.applyExpectingError().assertContains("Check client_certificate and client_key")

	indented := strings.ReplaceAll("\n"+client.key, "\n", "\n    ")
	env.writeConfig(formatProviderBlock(
		fmt.Sprintf("client_certificate = %q", client.text),
		fmt.Sprintf("client_key = %q", indented),
	), ruleBlock("a"))
	env.setenv("TF_LOG=TRACE")
	env.apply().assertNotContains(strings.Split(client.key, "\n")[1])
	env.assertStateMatchesServer(1)
}

func TestProxy_HTTPSProxyVariable_IsHonored(t *testing.T) {
	// Go never proxies loopback, so the instance uses a reserved host name that only the test proxy resolves.
	const host = "instance.invalid"
	server := newCertificate(t, host)
	env := newTestEnvWithOptions(t, simulator.Options{TLS: &tls.Config{Certificates: []tls.Certificate{server.pair}}})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", strings.TrimPrefix(env.URL, "https://"))
		if err != nil || r.Method != http.MethodConnect || r.Host != host+":443" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		downstream, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(downstream, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(downstream, upstream) }()
		_, _ = io.Copy(upstream, downstream)
		_ = upstream.Close()
		_ = downstream.Close()
	}))
	defer proxy.Close()

	env.setenv("HTTPS_PROXY="+proxy.URL, "SERVICENOW_INSTANCE_URL="+host, "SERVICENOW_CA_CERTIFICATE="+server.text)
	env.writeConfig(ruleBlock("a")).apply()
	env.assertStateMatchesServer(1)
}

func TestProxy_IncorrectPassword_CausesOneFailedLoginPerRun(t *testing.T) {
	env := newTestEnv(t)
	var connectCount atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		connectCount.Add(1)
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	defer proxy.Close()

	env.setenv("HTTPS_PROXY=http://me:proxy-secret@"+proxy.Listener.Addr().String(),
		"SERVICENOW_INSTANCE_URL=instance.invalid", "TF_LOG=TRACE")
	for name, config := range map[string]string{
		"rules": env.manyRulesBlock(12),
		"policy and data sources": policyBlock("p", "all_users = 5") + dataBlock("rate_limit_violations", "all") +
			dataBlock("access", "all"),
	} {
		env.writeConfig(config).applyExpectingError().
			assertContains("407 Proxy Authentication Required", "password in HTTPS_PROXY").
			assertNotContains("proxy-secret")
		fixture.AssertEqual(t, "CONNECT requests for "+name, connectCount.Swap(0), 1)
	}
}
