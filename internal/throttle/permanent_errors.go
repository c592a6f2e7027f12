package throttle

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
)

// PermanentCause identifies a connection failure that would recur on a retry. The server has not executed the request.
type PermanentCause int

// Values of PermanentCause.
const (
	NotPermanent PermanentCause = iota
	UnknownHost
	NotTLS
	IncompatibleTLS
	UntrustedServerCertificate
	ClientCertificateRequired
	ProxyAuthFailed
	ProxyDenied
)

// ProxyError reports that a proxy rejected a CONNECT request.
type ProxyError struct {
	Target string // host and port
	Status int
}

func (e *ProxyError) Error() string {
	return fmt.Sprintf("the proxy responded to CONNECT %s with %d %s", e.Target, e.Status, http.StatusText(e.Status))
}

// CheckProxyResponse is an OnProxyConnectResponse function for [http.Transport]. It returns a [*ProxyError] unless the
// status is 200, because net/http's own error omits the status code.
func CheckProxyResponse(_ context.Context, _ *url.URL, connect *http.Request, response *http.Response) error {
	if response.StatusCode == http.StatusOK {
		return nil
	}
	return &ProxyError{Target: connect.Host, Status: response.StatusCode}
}

// permanentMessages classifies errors for which crypto/tls and net/http export no type, by part of their message.
var permanentMessages = []struct {
	pattern *regexp.Regexp
	cause   PermanentCause
}{
	// A TLS 1.2 server may request the certificate by renegotiation, which is enabled only if one is configured.
	{regexp.MustCompile(`remote error: tls: .*certificate|tls: no renegotiation`), ClientCertificateRequired},
	{
		regexp.MustCompile(`remote error: tls: (handshake failure|protocol version|insufficient security|` +
			`unrecognized name)|tls: server selected unsupported protocol`),
		IncompatibleTLS,
	},
	{regexp.MustCompile(`socks connect .*authentication`), ProxyAuthFailed},
}

// ClassifyPermanentError returns the cause of the transport error err, or NotPermanent if a retry may succeed.
func ClassifyPermanentError(err error) PermanentCause {
	if proxyErr, ok := errors.AsType[*ProxyError](err); ok {
		return classifyProxyStatus(proxyErr.Status)
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		return UnknownHost
	}
	if errs.Is[tls.RecordHeaderError](err) || errors.Is(err, http.ErrSchemeMismatch) {
		return NotTLS
	}
	if errs.Is[*tls.CertificateVerificationError](err) {
		return UntrustedServerCertificate
	}
	// Match only the transport's own message, which excludes response bodies and is not yet redacted.
	if transportErr, ok := errors.AsType[sanitizedError](err); ok {
		for _, message := range permanentMessages {
			if message.pattern.MatchString(transportErr.err.Error()) {
				return message.cause
			}
		}
	}
	return NotPermanent
}

func classifyProxyStatus(status int) PermanentCause {
	switch {
	case status == http.StatusProxyAuthRequired, status == http.StatusUnauthorized:
		return ProxyAuthFailed
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return NotPermanent
	}
	return ProxyDenied
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// MarkPermanent marks err, a transport error, as not retryable, and its request as not executed.
func MarkPermanent(err error) error { return permanentError{err} }

// isPermanentError reports whether the transport error err would recur on a retry.
func isPermanentError(err error) bool {
	return errs.Is[permanentError](err) || ClassifyPermanentError(err) != NotPermanent
}
