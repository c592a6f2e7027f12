package throttle

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// errAlreadyCommitted stops the retry loop when BeforeResend reports that an earlier attempt succeeded.
var errAlreadyCommitted = errors.New("an earlier attempt succeeded")

// call holds the retry state of one request. Its methods implement go-retryablehttp's hooks.
type call struct {
	*Client
	request    Request
	policy     Policy // the client's policy, with lower limits if isFailFast
	isFailFast bool
	deadline   time.Time

	attempt         *attempt // nil if the latest attempt was not admitted
	attemptCount    int
	failureCount    int // attempts that count against MaxAttempts
	timeoutCount    int
	lastResult      attemptResult
	mayHaveExecuted bool // true if it was true for any attempt

	isUnavailable          bool // the latest attempt found the server unavailable
	responseCountAtFailure int  // the breaker's responseCount when isUnavailable became true

	nextQuery   url.Values // nil unless OnTimeout has replaced the query
	nextBackoff time.Duration
	endBackoff  func()
}

func (c *call) run(req *retryablehttp.Request) error {
	client := retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: c, CheckRedirect: DisableRedirects},
		RetryMax:     math.MaxInt, // checkRetry enforces the limit, because some attempts do not count
		CheckRetry:   c.checkRetry,
		Backoff:      c.getBackoff,
		PrepareRetry: c.prepareRetry,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	req.SetResponseHandler(c.handleResponse)
	_, err := client.Do(req) //nolint:bodyclose // handleResponse closes every body
	c.endBackoff()           // cancellation ends a backoff without a call to prepareRetry
	if errors.Is(err, errAlreadyCommitted) {
		return nil
	}
	return err
}

func (c *call) routeKey() string { return c.request.Method + " " + c.request.Route }

func (c *call) getRemainingTime() time.Duration { return c.deadline.Sub(c.now()) }

func (c *call) emitEvent(ctx context.Context, event Event) {
	event.Method = c.request.Method
	event.Route = c.request.Route
	event.Label = c.request.Label
	event.Attempt = c.attemptCount
	c.metrics.record(ctx, event)
}

// checkRetry finishes the current attempt and reports whether to retry. For each response, go-retryablehttp calls it
// both before and after handleResponse.
func (c *call) checkRetry(ctx context.Context, _ *http.Response, err error) (bool, error) {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // omit the URL, whose query must not appear in messages
	}
	if c.attempt == nil {
		return false, err
	}
	isBodyUnread := err == nil && c.attempt.response == nil
	if isBodyUnread {
		return false, nil
	}
	// Release the slot after setting any pause, so that the next holder observes the pause.
	defer c.limiter.release()

	c.lastResult = c.attempt.finish(err)
	c.mayHaveExecuted = c.mayHaveExecuted || c.lastResult.mayHaveExecuted
	c.emitEvent(ctx, Event{Kind: AttemptFinished, Status: c.lastResult.status, Cause: c.lastResult.err})
	c.limiter.adjustCapacity(c.lastResult.isThrottled(), c.lastResult.err == nil)
	if ctx.Err() == nil { // a canceled attempt does not indicate the server's health
		c.updateBreaker()
	}
	if c.lastResult.err == nil {
		recordReadResponse(ctx)
		c.pauseOnLowQuota(c.lastResult.response)
		return false, nil
	}
	err = c.scheduleRetry(ctx)
	return err == nil, err
}

// scheduleRetry sets the delay before the next attempt. It returns the call's final error if no retry is allowed.
func (c *call) scheduleRetry(ctx context.Context) error {
	last := c.lastResult
	isUnverifiablePost := c.request.Method == http.MethodPost && c.request.BeforeResend == nil
	mayDuplicate := isUnverifiablePost && last.mayHaveExecuted
	if !last.isRetryable || mayDuplicate {
		return last.err
	}
	if last.isTimeout && c.request.OnTimeout != nil {
		c.timeoutCount++
		var shouldRetry bool
		if c.nextQuery, shouldRetry = c.request.OnTimeout(c.timeoutCount); !shouldRetry {
			return MarkServerTimeout(last.err)
		}
	}

	wait := last.response.ParseRetryAfter()
	hasServerDelay := wait > 0 || last.isThrottled()
	if wait == 0 {
		wait = c.computeBackoff()
		c.failureCount++
	}
	if last.isThrottled() {
		c.pauses.extend(
			c.routeKey(),
			pause{until: c.now().Add(wait), cause: last.err, isLong: last.response.ParseRetryAfter() > 0},
		)
	}
	breakerErr := c.checkBreaker(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.isFailFast && hasServerDelay:
		return last.err
	case c.failureCount >= c.policy.MaxAttempts:
		return c.recordExhaustion(&MaxAttemptsError{Attempts: c.attemptCount, Err: last.err})
	case wait >= c.getRemainingTime():
		return c.recordExhaustion(&MaxWaitError{MaxWait: c.policy.MaxWait, Wait: wait, Err: last.err})
	case breakerErr != nil:
		return breakerErr
	case last.isThrottled():
		c.nextBackoff = 0 // waitForAdmission waits until the pause ends
	default:
		c.nextBackoff = wait
		c.emitEvent(ctx, Event{Kind: BackoffStarted, Wait: wait, Cause: last.err})
		c.endBackoff = startWait(ctx, c.now, last.err)
	}
	return nil
}

// getBackoff returns the delay that checkRetry computed. Only that hook can fail a call whose delay is too long.
func (c *call) getBackoff(_, _ time.Duration, _ int, _ *http.Response) time.Duration {
	return c.nextBackoff
}

// computeBackoff returns an exponential backoff delay with full jitter.
func (c *call) computeBackoff() time.Duration {
	maxBackoff := c.policy.MaxBackoff
	if c.policy.InitialBackoff <= maxBackoff>>c.failureCount {
		maxBackoff = c.policy.InitialBackoff << c.failureCount
	}
	return rand.N(maxBackoff) //nolint:gosec // jitter does not need a cryptographic generator
}

// pauseOnLowQuota pauses the route until the quota resets if response reports less than 10% of the quota remaining.
func (c *call) pauseOnLowQuota(response Response) {
	if !c.policy.Adaptive {
		return
	}
	quota := response.ParseQuota()
	if !quota.isNearlyExhausted() {
		return
	}
	quota.Rule = c.request.Sanitize(quota.Rule)
	cause := &LowQuotaError{Quota: quota}
	c.pauses.extend(
		c.routeKey(),
		pause{until: c.now().Add(quota.ResetIn), cause: cause, isLong: true, isPreemptive: true},
	)
}

// prepareRetry applies nextQuery to req, and calls BeforeResend if the server may have executed the previous attempt.
func (c *call) prepareRetry(req *http.Request) error {
	c.endBackoff()
	if c.nextQuery != nil {
		req.URL = new(*req.URL) // the transport may still be reading the previous attempt's URL
		req.URL.RawQuery = c.nextQuery.Encode()
	}
	// A wait after a 429 is recorded in waitUntilUnpaused.
	if c.lastResult.response.ParseRetryAfter() > 0 && !c.lastResult.isThrottled() {
		c.recordLongWait(req.Context(), c.now())
	}
	if !c.lastResult.mayHaveExecuted || c.request.BeforeResend == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(req.Context(), c.getRemainingTime())
	defer cancel()
	done, err := c.request.BeforeResend(ctx)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return &MaxWaitError{MaxWait: c.policy.MaxWait, Err: c.lastResult.err}
	case err != nil:
		return err
	case done:
		return errAlreadyCommitted
	}
	return nil
}
