package throttle

import (
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// UnsentError reports that a request was not sent, so the server cannot have executed it. After any other transport
// error, the server may have executed the request.
type UnsentError struct {
	Err error
	// Response is the response to a prerequisite request, such as a token request. If it is set, its status and
	// Retry-After header determine the retry delay.
	Response Response
}

func (e *UnsentError) Error() string { return e.Err.Error() }

func (e *UnsentError) Unwrap() error { return e.Err }

// NewUnsentMarker wraps transport so that it returns an [*UnsentError] for a failure that precedes the connection: in
// the DNS lookup, the dial, a proxy's CONNECT or the TLS handshake.
func NewUnsentMarker(transport *http.Transport) http.RoundTripper { return unsentMarker{transport} }

type unsentMarker struct{ transport *http.Transport }

func (m unsentMarker) RoundTrip(req *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	// net/http requests a second connection only if the request is safe to resend.
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	response, err := m.transport.RoundTrip(req.WithContext(ctx))
	if err != nil && !connected.Load() {
		return nil, &UnsentError{Err: err}
	}
	return response, err
}
