package lookup

import (
	"context"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// Cache expiry:
//
//   - A value or error is valid until the client's next rate limit wait, which can last an hour.
//   - A read that spans such a wait is repeated once, so that all of its pages are equally recent.
//   - An error from a canceled request is not reused, and one from a fail-fast request is reused only for another.

// Generation is the number of rate limit waits that the client has made.
type Generation int64

// Generation returns the current generation.
func (s *Source) Generation() Generation { return Generation(s.client.LongWaitCount()) }

// IsStale reports whether data that was read in generation has expired.
func (s *Source) IsStale(generation Generation) bool { return s.Generation() != generation }

// result is the return value of one fetch.
type result[V any] struct {
	// value may be a partial result if err is not nil.
	value V
	err   error

	generation               Generation
	wasFailFast, wasCanceled bool
}

// fetchResult calls fetch, and repeats the call if it spanned a rate limit wait. It repeats only once, since a read
// that needs more than one window's quota would otherwise never finish.
func fetchResult[V any](ctx context.Context, s *Source, fetch func(context.Context) (V, error)) result[V] {
	watchedCtx, isSplit := throttle.TrackLongWaits(ctx)
	value, err := fetch(watchedCtx)
	if err == nil && isSplit() {
		value, err = fetch(ctx)
	}
	return result[V]{
		value: value, err: err,
		generation: s.Generation(), wasFailFast: throttle.IsFailFast(ctx), wasCanceled: ctx.Err() != nil,
	}
}

// isReusable reports whether a caller with ctx may use this result. An error is not reusable if its request was
// canceled, or was fail-fast and ctx is not.
func (r *result[V]) isReusable(ctx context.Context) bool {
	return r.err == nil || (!r.wasCanceled && (!r.wasFailFast || throttle.IsFailFast(ctx)))
}

// isFresh reports whether the result has not expired and is reusable by a caller with ctx.
func (r *result[V]) isFresh(ctx context.Context, s *Source) bool {
	return !s.IsStale(r.generation) && r.isReusable(ctx)
}
