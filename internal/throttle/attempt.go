package throttle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
)

// minGatewayTimeout is the latency below which a 504 indicates an unreachable server and not a slow request.
const minGatewayTimeout = 10 * time.Second

// attempt is one transmission of a request. It holds a concurrency slot from RoundTrip until checkRetry.
type attempt struct {
	ctx     context.Context // also applies to reading the response body
	cancel  func()
	timeout time.Duration
	start   time.Time

	status   int       // 0 until the response headers arrive
	response *Response // nil until the body has been read
}

// RoundTrip waits for admission and sends req once.
func (c *call) RoundTrip(req *http.Request) (*http.Response, error) {
	c.attempt = nil
	err := c.waitForAdmission(req.Context())
	if err != nil {
		return nil, err
	}
	c.startAttempt(req.Context())
	response, err := c.transport.RoundTrip(req.WithContext(c.attempt.ctx))
	if err != nil {
		return nil, err
	}
	c.attempt.status = response.StatusCode
	RemoveMalformedLocation(response)
	return response, nil
}

func (c *call) startAttempt(parent context.Context) {
	timeout := min(c.policy.RequestTimeout, c.getRemainingTime())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), timeout)
	stopAfterFunc := context.AfterFunc(parent, func() { time.AfterFunc(c.request.CancelGracePeriod, cancel) })
	c.attempt = &attempt{ctx: ctx, timeout: timeout, start: c.now(), cancel: func() {
		stopAfterFunc()
		cancel()
	}}
	c.attemptCount++
	c.emitEvent(parent, Event{Kind: AttemptStarted})
}

// handleResponse is go-retryablehttp's response handler. It reads the body and returns the result of ValidateResponse.
func (c *call) handleResponse(httpResponse *http.Response) error {
	defer httpResponse.Body.Close() //nolint:errcheck // a Close error cannot affect a body that was read
	limit := c.policy.MaxResponseBytes
	if httpResponse.ContentLength > limit {
		return &ResponseTooLargeError{Limit: limit}
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, httpResponse.Body, limit))
	if errs.Is[*http.MaxBytesError](err) {
		return &ResponseTooLargeError{Limit: limit}
	}
	if err != nil {
		return fmt.Errorf("the response body was truncated: %w", SanitizeError(err, c.request.Sanitize))
	}
	response := Response{Status: httpResponse.StatusCode, Header: httpResponse.Header, Body: body, ReceivedAt: c.now()}
	c.attempt.response = &response
	return c.request.ValidateResponse(response)
}

// finish cancels the attempt's context and returns its classified result. err is nil if the attempt succeeded.
func (a *attempt) finish(err error) attemptResult {
	defer a.cancel()
	if a.response != nil {
		result := classifyResponse(*a.response, err)
		isSlow := a.response.ReceivedAt.Sub(a.start) >= minGatewayTimeout
		result.isTimeout = IsServerTimeout(err) || (isSlow && a.status == http.StatusGatewayTimeout)
		return result
	}
	result := classifyError(err)
	result.status = a.status
	result.mayHaveExecuted = result.mayHaveExecuted || a.status != 0
	timedOut := errors.Is(a.ctx.Err(), context.DeadlineExceeded)
	if timedOut && result.isRetryable {
		result.err = &TimeoutError{Timeout: a.timeout, IsUnsent: !result.mayHaveExecuted}
		result.isTimeout = result.mayHaveExecuted
	}
	return result
}
