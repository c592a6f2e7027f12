package throttle

import (
	"context"
	"sync"
	"time"
)

// breakerCooldown is how long the circuit breaker stays open. Afterwards, one failed attempt opens it again.
const breakerCooldown = 30 * time.Second

// circuitBreaker prevents each request from exhausting its attempts on an unavailable server.
//
// A request that exhausts its attempts, while no request receives a response, sets cause. That failure may be specific
// to the request, so the breaker opens only on the next attempt without a response. Any response closes the breaker and
// clears cause.
type circuitBreaker struct {
	mu            sync.Mutex
	responseCount int   // across all requests
	cause         error // last error of the exhausted request, or nil
	openUntil     time.Time
}

// checkClosed returns a [*CircuitOpenError] if the breaker is open at now.
func (b *circuitBreaker) checkClosed(now time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.Before(b.openUntil) {
		return &CircuitOpenError{Cause: b.cause}
	}
	return nil
}

func (b *circuitBreaker) recordResponse() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.responseCount++
	b.cause = nil
	b.openUntil = time.Time{}
}

// recordNoResponse opens the breaker if cause is set, and returns the current response count.
func (b *circuitBreaker) recordNoResponse(now time.Time) (responseCount int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cause != nil {
		b.openUntil = now.Add(breakerCooldown)
	}
	return b.responseCount
}

// recordFailure stores cause, the error of an exhausted request, unless a response has arrived since the response count
// was responseCountAtFailure.
func (b *circuitBreaker) recordFailure(cause error, responseCountAtFailure int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cause == nil && b.responseCount == responseCountAtFailure {
		b.cause = cause
	}
}

type breakerBypassKey struct{}

// WithCircuitBreakerBypass returns a context whose requests each make one attempt even if the circuit breaker is open.
// Use it for a request that verifies or reverts an earlier write.
func WithCircuitBreakerBypass(ctx context.Context) context.Context {
	return context.WithValue(ctx, breakerBypassKey{}, true)
}

// checkBreaker returns a [*CircuitOpenError] if the circuit breaker forbids the call's next attempt.
func (c *call) checkBreaker(ctx context.Context) error {
	hasBypass := ctx.Value(breakerBypassKey{}) != nil
	if hasBypass && c.attemptCount == 0 {
		return nil
	}
	return c.breaker.checkClosed(c.now())
}

// updateBreaker records the latest attempt's result in the circuit breaker. Failures of fail-fast requests are ignored,
// because their timeout is too short to indicate an outage.
func (c *call) updateBreaker() {
	if c.lastResult.hasServerResponse() {
		c.breaker.recordResponse()
	}
	wasUnavailable := c.isUnavailable
	c.isUnavailable = c.lastResult.isUnavailable() && !c.isFailFast
	if !c.isUnavailable {
		return
	}
	responseCount := c.breaker.recordNoResponse(c.now())
	if !wasUnavailable {
		c.responseCountAtFailure = responseCount
	}
}

// recordExhaustion records that the call has reached MaxAttempts or MaxWait, and returns err.
func (c *call) recordExhaustion(err error) error {
	if c.isUnavailable {
		c.breaker.recordFailure(c.lastResult.err, c.responseCountAtFailure)
	}
	return err
}
