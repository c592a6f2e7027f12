package servicenow

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// assertPermanentFailure checks that a request under config fails for the expected cause in one attempt.
func assertPermanentFailure(t *testing.T, config Config, expected throttle.PermanentCause) {
	t.Helper()
	attemptCount := 0
	config.Observe = func(_ context.Context, event throttle.Event) { attemptCount = event.Attempt }
	client, err := New(config)
	requireNoError(t, err)
	_, err = client.Insert(t.Context(), testTable, Record{}, nil)
	assertEqual(t, fmt.Sprintf("ClassifyPermanentError(%v)", err), throttle.ClassifyPermanentError(err), expected)
	assertEqual(t, "MayHaveCommitted()", MayHaveCommitted(err), false)
	assertEqual(t, "attempt count", attemptCount, 1)
}

func TestTransport_TLSMisconfiguration_IsNotRetried(t *testing.T) {
	for name, c := range map[string]struct {
		server    *tls.Config // nil for plain HTTP
		isTrusted bool
		expected  throttle.PermanentCause
	}{
		"plain HTTP": {nil, false, throttle.NotTLS},
		"unknown CA": {&tls.Config{}, false, throttle.UntrustedServerCertificate},
		"client certificate": {
			&tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12},
			true, throttle.IncompatibleTLS,
		},
		"TLS 1.1": {
			&tls.Config{MinVersion: tls.VersionTLS11, MaxVersion: tls.VersionTLS11},
			true, throttle.IncompatibleTLS,
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.NotFoundHandler())
			server.TLS, server.Config.ErrorLog = c.server, log.New(io.Discard, "", 0)
			if c.server == nil {
				server.Start()
			} else {
				server.StartTLS()
			}
			defer server.Close()
			config := newConfigForURL(t, "https://"+server.Listener.Addr().String(), basicCredentials)
			if c.isTrusted {
				config.CACertificate = string(
					pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
				)
			}
			assertPermanentFailure(t, config, c.expected)
		})
	}
}
