package throttle

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// longWaitCounter counts server-specified delays. A delay that several requests share is counted once.
type longWaitCounter struct {
	mu        sync.Mutex
	count     int64
	latestEnd time.Time
}

// LongWaitCount returns the number of completed waits for a Retry-After or a quota reset. Each can last an hour, so
// data read before it may be stale. Backoff delays last seconds and are not counted.
func (c *Client) LongWaitCount() int64 {
	c.longWaits.mu.Lock()
	defer c.longWaits.mu.Unlock()
	return c.longWaits.count
}

func (c *Client) recordLongWait(ctx context.Context, end time.Time) {
	if read, isTracked := ctx.Value(trackedReadKey{}).(*trackedRead); isTracked && read.hasResponse.Load() {
		read.spansLongWait.Store(true)
	}
	c.longWaits.mu.Lock()
	defer c.longWaits.mu.Unlock()
	if end.After(c.longWaits.latestEnd) {
		c.longWaits.count, c.longWaits.latestEnd = c.longWaits.count+1, end
	}
}

type (
	trackedReadKey struct{}
	trackedRead    struct{ hasResponse, spansLongWait atomic.Bool }
)

// TrackLongWaits returns a context for a multi-request read, and a function that reports whether a long wait has
// occurred between two of the read's responses.
func TrackLongWaits(ctx context.Context) (trackedCtx context.Context, spansLongWait func() bool) {
	read := &trackedRead{}
	return context.WithValue(ctx, trackedReadKey{}, read), read.spansLongWait.Load
}

func recordReadResponse(ctx context.Context) {
	if read, isTracked := ctx.Value(trackedReadKey{}).(*trackedRead); isTracked {
		read.hasResponse.Store(true)
	}
}
