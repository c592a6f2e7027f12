package throttle

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestConcurrencyLimiter_ReducedCapacity_AppliesAfterRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newConcurrencyLimiter(8, true)
		acquireAll := func() int {
			acquiredCount := 0
			for s.acquire(t.Context(), time.Second) {
				acquiredCount++
			}
			return acquiredCount
		}
		acquireAll()
		s.release()
		s.adjustCapacity(true, false)
		if acquiredCount := acquireAll(); acquiredCount != 0 {
			t.Errorf("acquired %d slots with 7 in use and capacity 4, expected 0", acquiredCount)
		}
		for range 7 {
			s.release()
		}
		if acquiredCount := acquireAll(); acquiredCount != 4 {
			t.Errorf("acquired %d slots, expected the capacity of 4", acquiredCount)
		}
	})
}
