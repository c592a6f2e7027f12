package plugin

import (
	"context"
	"sync/atomic"
	"time"
)

// releasableContext is a context that can drop its reference to its parent. The framework retains each call's context
// until the process exits, including the call's loggers and gRPC buffers.
type releasableContext struct {
	parent atomic.Pointer[context.Context]
}

var releasedContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// newCallContext returns a context that is canceled when ctx or interruptCtx is canceled, or when release is called.
func newCallContext(ctx, interruptCtx context.Context) (callContext context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopAfterFunc := context.AfterFunc(interruptCtx, cancel)
	if interruptCtx.Err() != nil {
		cancel() // AfterFunc is asynchronous, so a request could start before it runs
	}
	releasable := &releasableContext{}
	releasable.parent.Store(&ctx)
	return releasable, func() {
		stopAfterFunc()
		cancel()
		releasable.parent.Store(&releasedContext)
	}
}

func (c *releasableContext) loadParent() context.Context { return *c.parent.Load() }

func (c *releasableContext) Deadline() (time.Time, bool) { return c.loadParent().Deadline() }
func (c *releasableContext) Done() <-chan struct{}       { return c.loadParent().Done() }
func (c *releasableContext) Err() error                  { return c.loadParent().Err() }
func (c *releasableContext) Value(key any) any           { return c.loadParent().Value(key) }
