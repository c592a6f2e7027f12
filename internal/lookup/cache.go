package lookup

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"
)

// batchWindow is the maximum time that a batch accepts keys before it is fetched.
const batchWindow = 20 * time.Millisecond

// FetchFunc returns the values of keys from the instance, omitting keys that are not found.
type FetchFunc[V any] func(ctx context.Context, keys []string) (map[string]V, error)

// Cache batches lookups by key and caches their results. Terraform runs ten operations concurrently, so a short delay
// merges ten requests into one. It is safe for concurrent use.
type Cache[V any] struct {
	source     *Source
	fetch      FetchFunc[V]
	window     time.Duration
	prefetcher *prefetcher[V] // nil unless prefetching is enabled

	mu      sync.Mutex
	pending *batch[V]
	byKey   map[string]*batch[V]
	// failed is the last failed batch. New keys share its error, so an outage costs one round of retries.
	failed *batch[V]
}

// batch is a set of keys that are fetched together.
type batch[V any] struct {
	keys []string
	done chan struct{}
	result[map[string]V]
}

func newBatch[V any](keys ...string) *batch[V] {
	return &batch[V]{keys: keys, done: make(chan struct{})}
}

// NewCache returns an empty cache that loads values with fetch.
func NewCache[V any](source *Source, fetch FetchFunc[V]) *Cache[V] {
	return &Cache[V]{source: source, fetch: fetch, window: batchWindow, byKey: map[string]*batch[V]{}}
}

// Get returns the value of each of keys, or the zero value for a key that is not found. With an error, it also returns
// the values that were loaded, including a failed fetch's partial result.
func (c *Cache[V]) Get(ctx context.Context, keys ...string) (map[string]V, error) {
	values := make(map[string]V, len(keys))
	if c.prefetcher != nil {
		keys = c.prefetcher.fillValues(ctx, c.source, keys, values)
	}
	var firstErr error
	for len(keys) > 0 {
		keysByBatch, opened := c.assignBatches(ctx, keys)
		if opened != nil {
			c.flushBatch(ctx, opened)
		}
		keys = nil
		for assigned, ownKeys := range keysByBatch {
			if assigned != opened {
				select {
				case <-assigned.done:
				case <-ctx.Done():
					return values, ctx.Err()
				}
			}
			switch {
			case assigned != opened && !assigned.isReusable(ctx):
				keys = append(keys, ownKeys...)
				continue
			case IsFilteredByACL(assigned.err) && len(ownKeys) < len(assigned.keys):
				// The filtered rows may belong to another caller's keys, which must not affect this result.
				assigned = c.runSeparateBatch(ctx, ownKeys)
			}
			assigned.copyTo(values, ownKeys)
			firstErr = cmp.Or(firstErr, assigned.err)
		}
	}
	return values, firstErr
}

// GetOne is [Cache.Get] for one key.
func (c *Cache[V]) GetOne(ctx context.Context, key string) (V, error) {
	values, err := c.Get(ctx, key)
	return values[key], err
}

func (b *batch[V]) copyTo(values map[string]V, keys []string) {
	for _, key := range keys {
		if value, found := b.value[key]; found || b.err == nil {
			values[key] = value
		}
	}
}

// Invalidate removes keys and the last error from the cache. It does not affect prefetched values.
func (c *Cache[V]) Invalidate(keys ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failed = nil
	for _, key := range keys {
		if c.byKey[key] != c.pending {
			delete(c.byKey, key)
		}
	}
}

// InvalidateErrors removes all failed results from the cache.
func (c *Cache[V]) InvalidateErrors() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failed = nil
	maps.DeleteFunc(c.byKey, func(_ string, b *batch[V]) bool { return b.isDone() && b.err != nil })
}

func (b *batch[V]) isDone() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// assignBatches groups keys by batch, adding uncached keys to the pending batch. If it creates that batch, it returns
// it as opened, and the caller must flush it.
func (c *Cache[V]) assignBatches(
	ctx context.Context,
	keys []string,
) (keysByBatch map[*batch[V]][]string, opened *batch[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isUsable := func(b *batch[V]) bool { return b != nil && (!b.isDone() || b.isFresh(ctx, c.source)) }
	keysByBatch = map[*batch[V]][]string{}
	for _, key := range keys {
		assigned := c.byKey[key]
		switch {
		case isUsable(assigned):
		case isUsable(c.failed):
			assigned = c.failed
		default:
			if c.pending == nil {
				opened = newBatch[V]()
				c.pending = opened
			}
			c.pending.keys = append(c.pending.keys, key)
			assigned, c.byKey[key] = c.pending, c.pending
		}
		keysByBatch[assigned] = append(keysByBatch[assigned], key)
	}
	return keysByBatch, opened
}

func (c *Cache[V]) flushBatch(ctx context.Context, opened *batch[V]) {
	time.Sleep(c.window)
	c.mu.Lock()
	c.pending = nil
	c.mu.Unlock()
	c.runBatch(ctx, opened)
}

func (c *Cache[V]) runSeparateBatch(ctx context.Context, keys []string) *batch[V] {
	separate := newBatch[V](keys...)
	c.mu.Lock()
	for _, key := range keys {
		c.byKey[key] = separate
	}
	c.mu.Unlock()
	c.runBatch(ctx, separate)
	return separate
}

func (c *Cache[V]) runBatch(ctx context.Context, b *batch[V]) {
	b.result = fetchResult(ctx, c.source, func(ctx context.Context) (map[string]V, error) {
		return c.fetch(ctx, b.keys)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	close(b.done)
	if b.err != nil && !IsFilteredByACL(b.err) {
		c.failed = b
	}
}
