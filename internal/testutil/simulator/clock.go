package simulator

import (
	"sync/atomic"
	"time"
)

// Clock is a fake clock for [Options], with a resolution of one second. It is safe for concurrent use.
type Clock struct{ unixSeconds atomic.Int64 }

// NewClock returns a clock whose current time is at.
func NewClock(at time.Time) *Clock {
	c := &Clock{}
	c.Set(at)
	return c
}

// Now returns the clock's current time in UTC.
func (c *Clock) Now() time.Time { return time.Unix(c.unixSeconds.Load(), 0).UTC() }

// Set sets the clock's current time to at.
func (c *Clock) Set(at time.Time) { c.unixSeconds.Store(at.Unix()) }

// Advance adds duration to the clock's current time.
func (c *Clock) Advance(duration time.Duration) { c.unixSeconds.Add(int64(duration / time.Second)) }
