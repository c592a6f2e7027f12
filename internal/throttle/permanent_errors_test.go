package throttle

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
)

func TestDo_TransportError_IsRetriedUnlessPermanent(t *testing.T) {
	newTransportError := func(message string) error { return SanitizeError(errors.New(message), strings.ToUpper) }
	for _, c := range []struct {
		err      error
		expected PermanentCause
	}{
		{&ProxyError{Status: 407}, ProxyAuthFailed},
		{&ProxyError{Status: 403}, ProxyDenied},
		{&ProxyError{Status: 302}, ProxyDenied},
		{&ProxyError{Status: 429}, NotPermanent},
		{&ProxyError{Status: 502}, NotPermanent},
		{&net.DNSError{Err: "no such host", IsNotFound: true}, UnknownHost},
		{&net.DNSError{Err: "timeout", IsTimeout: true}, NotPermanent},
		{newTransportError("socks connect tcp a->b: username/password authentication failed"), ProxyAuthFailed},
		{newTransportError("socks connect tcp a->b: unknown error host unreachable"), NotPermanent},
		{newTransportError("remote error: tls: certificate required"), ClientCertificateRequired},
		{newTransportError("remote error: tls: unrecognized name"), IncompatibleTLS},
		{newTransportError("remote error: tls: internal error"), NotPermanent},
		{newTransportError("local error: tls: bad record MAC"), NotPermanent},
	} {
		t.Run(fmt.Sprint(c.err), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(defaultPolicy, func(*http.Request) (*http.Response, error) {
					return nil, &UnsentError{Err: c.err}
				})
				if actual := ClassifyPermanentError(s.sendGet(t.Context())); actual != c.expected {
					t.Errorf("ClassifyPermanentError() = %d, expected %d", actual, c.expected)
				}
				if c.expected == NotPermanent {
					s.assertAttemptCount(t, defaultPolicy.MaxAttempts)
				} else {
					s.assertAttemptCount(t, 1)
				}
			})
		})
	}
}
