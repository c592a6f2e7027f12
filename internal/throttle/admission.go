package throttle

import (
	"context"
	"errors"
	"time"
)

// waitForAdmission blocks until the route is not paused and the precondition holds, then acquires a concurrency slot.
// No slot is held during a pause.
func (c *call) waitForAdmission(ctx context.Context) error {
	for {
		err := c.checkBreaker(ctx)
		if err != nil {
			return err
		}
		err = c.waitUntilUnpaused(ctx)
		if err != nil {
			return err
		}
		err = c.checkPrecondition(ctx)
		if err != nil {
			return err
		}
		err = c.acquireSlot(ctx)
		if err != nil {
			return err
		}
		// A pause may have started, or the circuit breaker opened, while acquireSlot was blocked.
		_, paused := c.getActivePause()
		isBreakerOpen := c.checkBreaker(ctx) != nil
		if !paused && !isBreakerOpen {
			return nil
		}
		c.limiter.release()
	}
}

func (c *call) checkPrecondition(ctx context.Context) error {
	if c.request.Precondition == nil {
		return nil
	}
	return c.request.Precondition(ctx)
}

func (c *call) acquireSlot(ctx context.Context) error {
	if c.limiter.acquire(ctx, c.getRemainingTime()) {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return &MaxWaitError{MaxWait: c.policy.MaxWait, Err: errors.Join(errNoSlot, c.lastResult.err)}
}

// getActivePause returns the route's pause and whether it is active. A preemptive pause is ignored if the call is
// fail-fast or the pause ends after its deadline.
func (c *call) getActivePause() (pause, bool) {
	current, paused := c.pauses.get(c.routeKey(), c.now())
	canWait := !c.isFailFast && current.until.Before(c.deadline)
	if current.isPreemptive && !canWait {
		return pause{}, false
	}
	return current, paused
}

// waitUntilUnpaused blocks until the route's pause ends. Concurrent requests may extend the pause.
func (c *call) waitUntilUnpaused(ctx context.Context) error {
	for {
		current, paused := c.getActivePause()
		if !paused {
			return nil
		}
		if c.isFailFast {
			return current.cause
		}
		wait := current.until.Sub(c.now())
		if !current.until.Before(c.deadline) {
			return &MaxWaitError{MaxWait: c.policy.MaxWait, Wait: wait, Err: current.cause}
		}
		c.emitEvent(ctx, Event{Kind: PauseStarted, Wait: wait, Cause: current.cause})
		endWait := startWait(ctx, c.now, current.cause)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		endWait()
		if current.isLong {
			c.recordLongWait(ctx, current.until)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}
