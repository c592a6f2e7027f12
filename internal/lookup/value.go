package lookup

import "context"

// Value caches a single result, such as a whole table, for all callers. It is safe for concurrent use.
type Value[V any] struct{ cache *Cache[V] }

// NewValue returns a Value that is loaded with fetch on first use.
func NewValue[V any](source *Source, fetch func(context.Context) (V, error)) *Value[V] {
	cache := NewCache(source, func(ctx context.Context, _ []string) (map[string]V, error) {
		value, err := fetch(ctx)
		return map[string]V{"": value}, err
	})
	cache.window = 0 // a single key needs no batching
	return &Value[V]{cache}
}

// Get returns the cached value or error, and fetches it if it is absent or expired.
func (v *Value[V]) Get(ctx context.Context) (V, error) { return v.cache.GetOne(ctx, "") }

// InvalidateError removes a cached error, so that the next Get fetches again.
func (v *Value[V]) InvalidateError() { v.cache.InvalidateErrors() }
