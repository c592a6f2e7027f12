package servicenow

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// transport is the innermost RoundTripper. It adds the custom headers for one server and redacts errors.
type transport struct {
	headers  http.Header
	redactor *redactor
	next     http.RoundTripper
}

// transports separates the instance's transport from the external one, so that only the instance receives the headers.
type transports struct{ instance, external transport }

func newTransports(config Config, redactor *redactor) (transports, error) {
	tlsConfig, err := newTLSConfig(config)
	if err != nil {
		return transports{}, err
	}
	pool := cleanhttp.DefaultPooledTransport()
	pool.MaxIdleConnsPerHost = config.Policy.MaxConcurrent
	pool.TLSClientConfig = tlsConfig
	pool.OnProxyConnectResponse = throttle.CheckProxyResponse
	pool.ForceAttemptHTTP2 = tlsConfig.Renegotiation == tls.RenegotiateNever // HTTP/2 forbids renegotiation
	network := cmp.Or(config.Transport, throttle.NewUnsentMarker(pool))
	return transports{
		instance: transport{headers: config.Headers, redactor: redactor, next: network},
		external: transport{redactor: redactor, next: network},
	}, nil
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	maps.Copy(req.Header, t.headers)
	response, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, throttle.SanitizeError(err, t.redactor.sanitize)
	}
	throttle.RemoveMalformedLocation(response)
	return response, nil
}

func newTLSConfig(config Config) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if config.CACertificate != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("reading the system's certificates: %w", err)
		}
		if !roots.AppendCertsFromPEM(unindentPEM(config.CACertificate)) {
			return nil, errors.New(
				`ca_certificate contains no PEM certificate; set it to the content, such as file("ca.pem"), not a path`)
		}
		settings.RootCAs = roots
	}
	credentials := config.Credentials
	if credentials.ClientCertificate != "" || credentials.ClientKey != "" {
		pair, err := tls.X509KeyPair(unindentPEM(credentials.ClientCertificate), unindentPEM(credentials.ClientKey))
		if err != nil {
			return nil, fmt.Errorf(
				"client_certificate and client_key must be a matching pair, as PEM text and not as paths: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
		// A TLS 1.2 gateway may request the certificate only after it has read the request's path.
		settings.Renegotiation = tls.RenegotiateFreelyAsClient
	}
	return settings, nil
}

// unindentPEM returns pem without the indentation that a heredoc adds.
func unindentPEM(pem string) []byte {
	var lines []string
	for line := range strings.Lines(pem) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return []byte(strings.Join(lines, "\n"))
}
