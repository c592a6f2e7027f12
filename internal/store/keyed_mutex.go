package store

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// keyedMutex provides a cancelable mutex for each key. The zero value is ready to use.
type keyedMutex struct{ semaphores sync.Map }

// lock acquires the mutex for key and returns the function that releases it. It returns an error if ctx is done first.
func (m *keyedMutex) lock(ctx context.Context, key string) (unlock func(), err error) {
	value, _ := m.semaphores.LoadOrStore(key, semaphore.NewWeighted(1))
	mutex, _ := value.(*semaphore.Weighted)
	if err := mutex.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return func() { mutex.Release(1) }, nil
}
