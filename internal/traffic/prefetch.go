package traffic

import (
	"sync"
)

// broadcast wakes all of its current subscribers at once. The zero value is ready to use.
type broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// subscribe returns a channel that the next call of notify closes.
func (b *broadcast) subscribe() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *broadcast) notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// PrefetchOnLargeRead calls prefetch in the background as soon as a read of the counts exceeds
// [directory.MaxUsersQueriedByID] users, so that its requests overlap the remaining pages. A smaller read does not call
// it. The caller must call finish after the read, which waits for prefetch if it has started.
func (r *Reader) PrefetchOnLargeRead(prefetch func()) (finish func()) {
	manyCallers, finished := r.manyCallers.subscribe(), make(chan struct{})
	var group sync.WaitGroup
	group.Go(func() {
		select {
		case <-manyCallers:
			prefetch()
		case <-finished:
		}
	})
	return func() {
		close(finished)
		group.Wait()
	}
}
