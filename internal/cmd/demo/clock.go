package main

import (
	"sync/atomic"
	"time"
)

// offsetClock is the system clock plus an adjustable offset.
type offsetClock struct{ offset atomic.Int64 }

func (c *offsetClock) now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())).UTC() }

func (c *offsetClock) advance(duration time.Duration) { c.offset.Add(int64(duration)) }

// advanceToNextHour advances the clock to the start of the next hour plus offset, which may be negative.
func (c *offsetClock) advanceToNextHour(offset time.Duration) {
	now := c.now()
	c.advance(now.Truncate(time.Hour).Add(time.Hour + offset).Sub(now))
}
