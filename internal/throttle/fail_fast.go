package throttle

import (
	"context"
	"time"
)

type failFastKey struct{}

// WithFailFast returns a context whose requests fail on a 429 or Retry-After, make at most 2 attempts in 20 seconds,
// and never open the circuit breaker.
func WithFailFast(ctx context.Context) context.Context {
	return context.WithValue(ctx, failFastKey{}, true)
}

// IsFailFast reports whether ctx is derived from [WithFailFast].
func IsFailFast(ctx context.Context) bool { return ctx.Value(failFastKey{}) != nil }

func (p Policy) withFailFastLimits() Policy {
	p.MaxAttempts = min(p.MaxAttempts, 2)
	p.MaxWait = min(p.MaxWait, 20*time.Second)
	p.MaxBackoff = min(p.MaxBackoff, 500*time.Millisecond)
	return p
}
