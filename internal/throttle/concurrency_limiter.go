package throttle

import (
	"context"
	"sync"
	"time"
)

const successesPerSlot = 50

// concurrencyLimiter limits the number of in-flight requests. It is a semaphore whose capacity can change.
type concurrencyLimiter struct {
	isAdaptive bool
	freeSlots  chan struct{} // one element per free slot, so that a release wakes one waiter

	mu           sync.Mutex
	capacity     int
	slotCount    int // free and acquired; exceeds capacity until enough slots are released
	successCount int
}

func newConcurrencyLimiter(capacity int, adaptive bool) *concurrencyLimiter {
	l := &concurrencyLimiter{isAdaptive: adaptive, freeSlots: make(chan struct{}, capacity)}
	l.setCapacity(capacity)
	return l
}

func (l *concurrencyLimiter) acquire(ctx context.Context, timeout time.Duration) bool {
	if ctx.Err() != nil {
		return false
	}
	select {
	case <-l.freeSlots:
		return true
	case <-ctx.Done():
		return false
	case <-time.After(timeout):
		return false
	}
}

func (l *concurrencyLimiter) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.slotCount > l.capacity {
		l.slotCount--
		return
	}
	l.freeSlots <- struct{}{}
}

// adjustCapacity halves the capacity if throttled, and increments it after successesPerSlot consecutive successes.
func (l *concurrencyLimiter) adjustCapacity(throttled, succeeded bool) {
	if !l.isAdaptive {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.successCount++
	switch {
	case throttled:
		l.setCapacity(max(l.capacity/2, 1))
	case !succeeded:
		l.successCount = 0
	case l.successCount == successesPerSlot:
		l.setCapacity(min(l.capacity+1, cap(l.freeSlots)))
	}
}

func (l *concurrencyLimiter) setCapacity(capacity int) {
	l.capacity = capacity
	l.successCount = 0
	for l.slotCount < capacity {
		l.slotCount++
		l.freeSlots <- struct{}{}
	}
	for l.slotCount > capacity {
		select {
		case <-l.freeSlots:
			l.slotCount--
		default:
			return // release discards the remaining excess slots
		}
	}
}
