// Package servicenow is a client for a ServiceNow instance's REST APIs: authentication, queries, pagination and typed
// errors. It is independent of any specific table.
package servicenow

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// defaultCancelGracePeriod allows a write's response to arrive after cancellation, while keeping shutdown under 1s.
const defaultCancelGracePeriod = 750 * time.Millisecond

// Config holds the URL, credentials and retry policy of a [Client].
type Config struct {
	URL           *url.URL    // its path is the prefix of every request
	Headers       http.Header // sent only to URL; see [AddHeader]
	Credentials   Credentials
	ActionsJob    ActionsJob // used with Credentials.OIDCAudience
	CACertificate string
	Policy        throttle.Policy
	PageSize      int
	UserAgent     string
	Now           func() time.Time
	Observe       throttle.Observer
	// Transport, if not nil, replaces the network.
	Transport http.RoundTripper
}

// Client sends requests to one instance. It is safe for concurrent use.
type Client struct {
	baseURL           *url.URL
	http              *throttle.Client
	redactor          *redactor
	pageSize          int
	limits            *readLimits
	maxConcurrent     int
	userAgent         string
	cancelGracePeriod time.Duration
	bypassesBreaker   bool
	// decodeMu serializes response decoding, which temporarily allocates several times the size of the body.
	decodeMu *sync.Mutex

	now func() time.Time
	// clockSkew is the latest response's Date header minus the local time, in nanoseconds.
	clockSkew *atomic.Int64
}

// New validates config and returns a client. It sends no requests.
func New(config Config) (*Client, error) {
	config.Credentials = config.Credentials.trimWhitespace()
	redactor := newRedactor(config.Credentials.listSecrets()...)
	redactor.addHeaders(config.Headers)
	transports, err := newTransports(config, redactor)
	if err != nil {
		return nil, err
	}
	auth, err := newAuthTransport(config, transports, redactor)
	if err != nil {
		return nil, err
	}
	return &Client{
		baseURL:           config.URL,
		http:              throttle.New(config.Policy, auth, config.Now, config.Observe),
		redactor:          redactor,
		pageSize:          config.PageSize,
		limits:            &readLimits{byTable: map[string]readLimit{}},
		maxConcurrent:     config.Policy.MaxConcurrent,
		userAgent:         config.UserAgent,
		cancelGracePeriod: defaultCancelGracePeriod,
		decodeMu:          &sync.Mutex{},
		now:               config.Now,
		clockSkew:         &atomic.Int64{},
	}, nil
}

// WithCancelGracePeriod returns a client whose in-flight writes continue for up to gracePeriod after cancellation. Each
// of its requests makes one attempt even if the circuit breaker is open.
func (c *Client) WithCancelGracePeriod(gracePeriod time.Duration) *Client {
	clone := *c
	clone.cancelGracePeriod = gracePeriod
	clone.bypassesBreaker = true
	return &clone
}

// LongWaitCount returns [throttle.Client.LongWaitCount].
func (c *Client) LongWaitCount() int64 { return c.http.LongWaitCount() }

// request describes one REST API call.
type request struct {
	method       string
	route        string // path without a record ID
	id           string
	label        string // table or API name, for logs and errors
	query        url.Values
	body         Record
	decodeResult func(result json.RawMessage, header http.Header) error
	onTimeout    func(timeoutCount int) (query url.Values, shouldRetry bool)
	precondition func(context.Context) error
	beforeResend func(context.Context) (bool, error)
}

// do applies options to r and sends it with retries. All API methods call it.
func (c *Client) do(ctx context.Context, r request, options ...WriteOption) error {
	for _, option := range options {
		option(&r)
	}
	requestURL := c.baseURL.String() + r.route
	if r.id != "" {
		requestURL += "/" + url.PathEscape(r.id)
	}
	if len(r.query) > 0 {
		requestURL += "?" + r.query.Encode()
	}
	outgoing := throttle.Request{
		Method: r.method,
		URL:    requestURL,
		Header: http.Header{
			"Accept":       {"application/json"},
			"Content-Type": {"application/json"},
			"User-Agent":   {c.userAgent},
		},
		Route: r.route,
		Label: r.label,
		ValidateResponse: func(response throttle.Response) error {
			c.decodeMu.Lock()
			defer c.decodeMu.Unlock()
			c.clockSkew.Store(int64(response.ParseDate().Sub(response.ReceivedAt)))
			return r.validateResponse(response, c.redactor)
		},
		Sanitize:     c.redactor.sanitize,
		OnTimeout:    r.onTimeout,
		Precondition: r.precondition,
		BeforeResend: r.beforeResend,
	}
	if r.method != http.MethodGet {
		outgoing.CancelGracePeriod = c.cancelGracePeriod
	}
	if r.body != nil {
		body, err := json.Marshal(r.body)
		if err != nil {
			return err
		}
		outgoing.Body = body
	}
	if c.bypassesBreaker {
		ctx = throttle.WithCircuitBreakerBypass(ctx)
	}
	return c.http.Do(ctx, outgoing)
}

// MaxConcurrent returns the maximum number of in-flight requests.
func (c *Client) MaxConcurrent() int { return c.maxConcurrent }

// InstanceTime returns the current time on the instance's clock, which timestamps counts and violations. Before the
// first response, it returns the local time.
func (c *Client) InstanceTime() time.Time {
	return c.now().Add(time.Duration(c.clockSkew.Load())).UTC()
}
