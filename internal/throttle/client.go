// Package throttle is an HTTP client that handles 429 responses and transient failures. It honors Retry-After, retries
// only when that is safe, and limits the attempts and total time of each request.
package throttle

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// Policy holds the retry, timeout and concurrency limits of a [Client].
type Policy struct {
	MaxWait          time.Duration // per request, including delays and retries
	MaxAttempts      int           // excluding attempts whose response has Retry-After
	InitialBackoff   time.Duration
	MaxBackoff       time.Duration
	RequestTimeout   time.Duration // per attempt
	MaxConcurrent    int
	Adaptive         bool
	MaxResponseBytes int64
}

// Request is an HTTP request and the callbacks that control its retries.
type Request struct {
	Method string
	URL    string
	Header http.Header
	Body   []byte

	// Route is the path without a record ID. Requests with the same Method and Route share a quota.
	Route string
	// Label is the key by which [Totals] are aggregated.
	Label string

	// ValidateResponse returns an error if the response is a failure. An error from [MarkTransient] is retried
	// regardless of the status code.
	ValidateResponse func(Response) error
	// Sanitize redacts and truncates server-supplied text for use in errors and logs.
	Sanitize func(string) string
	// Precondition, if not nil, runs before each attempt, after any retry delay or pause. An error from it
	// ends the request. It may send requests, because it runs before a concurrency slot is acquired.
	Precondition func(context.Context) error
	// BeforeResend runs before a retry if the server may have executed the previous attempt. If it returns done, the
	// request succeeds without the retry. If it is nil, such a POST is not retried.
	BeforeResend func(context.Context) (done bool, err error)
	// OnTimeout, if not nil, runs after each attempt that timed out, with the number of such attempts. It returns the
	// query for the next attempt and whether to make that attempt.
	OnTimeout func(timeoutCount int) (query url.Values, shouldRetry bool)
	// CancelGracePeriod is how long an in-flight attempt continues after its context is canceled, so that its response
	// can still be received.
	CancelGracePeriod time.Duration
}

// Response is an HTTP response whose body has been read.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	// ReceivedAt is the local time at which the response arrived.
	ReceivedAt time.Time
}

// Client sends requests according to a [Policy]. It is safe for concurrent use.
type Client struct {
	policy    Policy
	transport http.RoundTripper
	now       func() time.Time
	limiter   *concurrencyLimiter
	pauses    *routePauses
	breaker   *circuitBreaker
	metrics   *metrics
	longWaits *longWaitCounter
}

// New returns a client that sends requests through transport and calls observe for each attempt and delay.
func New(policy Policy, transport http.RoundTripper, now func() time.Time, observe Observer) *Client {
	return &Client{
		policy:    policy,
		transport: transport,
		now:       now,
		limiter:   newConcurrencyLimiter(policy.MaxConcurrent, policy.Adaptive),
		pauses:    &routePauses{byRoute: map[string]pause{}},
		breaker:   &circuitBreaker{},
		longWaits: &longWaitCounter{},
		metrics:   &metrics{observe: observe, totalsByLabel: map[string]Totals{}},
	}
}

// Do sends request until ValidateResponse returns nil or the policy allows no further attempt. It returns an
// [*IndeterminateError] if the server may have executed a failed write.
func (c *Client) Do(ctx context.Context, request Request) error {
	req, err := retryablehttp.NewRequestWithContext(ctx, request.Method, request.URL, nil)
	if err != nil {
		return err
	}
	req.Header = request.Header
	if request.Body != nil {
		err = req.SetBody(request.Body)
		if err != nil {
			return err
		}
	}
	call := &call{Client: c, request: request, policy: c.policy, isFailFast: IsFailFast(ctx), endBackoff: func() {}}
	if call.isFailFast {
		call.policy = c.policy.withFailFastLimits()
	}
	call.deadline = c.now().Add(call.policy.MaxWait)
	err = call.run(req)
	mayHaveWritten := call.mayHaveExecuted && request.Method != http.MethodGet
	if err != nil && mayHaveWritten {
		return &IndeterminateError{Err: err}
	}
	return err
}
