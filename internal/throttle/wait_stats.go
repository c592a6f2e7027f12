package throttle

import (
	"context"
	"sync"
	"time"
)

// WaitStats records the retry delays of one operation, whose requests may run concurrently. Read the exported fields
// only after all of those requests have returned.
type WaitStats struct {
	Total time.Duration // time during which at least one request was waiting
	Cause error         // error that caused the longest wait

	mu           sync.Mutex
	waiterCount  int
	waitingSince time.Time // when waiterCount last changed from 0 to 1
	maxDuration  time.Duration
}

type waitStatsKey struct{}

// TrackWaits returns a context whose requests record their delays in the returned [WaitStats].
func TrackWaits(ctx context.Context) (context.Context, *WaitStats) {
	waits := &WaitStats{}
	return context.WithValue(ctx, waitStatsKey{}, waits), waits
}

// startWait records a wait in ctx's [WaitStats], if any. The wait lasts until the first call to end.
func startWait(ctx context.Context, now func() time.Time, cause error) (end func()) {
	w, tracked := ctx.Value(waitStatsKey{}).(*WaitStats)
	if !tracked {
		return func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	start := now()
	if w.waiterCount == 0 {
		w.waitingSince = start
	}
	w.waiterCount++
	return sync.OnceFunc(func() { w.endWait(start, now, cause) })
}

func (w *WaitStats) endWait(start time.Time, now func() time.Time, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := now()
	w.waiterCount--
	if w.waiterCount == 0 {
		w.Total += end.Sub(w.waitingSince)
	}
	duration := end.Sub(start)
	if duration > w.maxDuration {
		w.maxDuration = duration
		w.Cause = cause
	}
}
