package lookup

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

const (
	// After this many lookups, many more are likely. A small table is prefetched earlier.
	largeTableLookupThreshold = 16
	smallTableLookupThreshold = 3
	// prefetchPageBudget estimates the requests that those further lookups would cost.
	prefetchPageBudget = 10
	// The budget grows with the requests that lookups have cost so far, about one for every lookupsPerRequest.
	lookupsPerRequest = 4
	// A single lookup that needs more than prefetchRequestThreshold requests also triggers a prefetch.
	prefetchRequestThreshold = 2
)

// PrefetchOptions configures how a cache loads values in bulk when that takes fewer requests than fetching by key.
type PrefetchOptions[V any] struct {
	// Fetch returns the values that are likely to be requested next. It must return an error above maxRows rows.
	Fetch func(ctx context.Context, requestedKeys []string, maxRows int) (PrefetchResult[V], error)
	// EstimateRequests returns the request count for fetching keys. The default is the number of URLs that they fill.
	EstimateRequests func(ctx context.Context, keys []string) int
	IsSmallTable     bool
}

// PrefetchResult is the values that one prefetch loaded.
type PrefetchResult[V any] struct {
	Values map[string]V
	// IsComplete is true if every key that is not in Values has the value Default.
	IsComplete bool
	Default    V
}

// WithPrefetch enables prefetching with options, and returns c.
func (c *Cache[V]) WithPrefetch(options PrefetchOptions[V]) *Cache[V] {
	if options.EstimateRequests == nil {
		options.EstimateRequests = func(_ context.Context, keys []string) int {
			return len(servicenow.ChunkValues(keys))
		}
	}
	c.prefetcher = &prefetcher[V]{
		PrefetchOptions: options,
		lock:            semaphore.NewWeighted(1),
		requestedKeys:   map[string]bool{},
	}
	return c
}

type prefetcher[V any] struct {
	PrefetchOptions[V]
	// lock is held during a prefetch, so that concurrent callers share its result.
	lock *semaphore.Weighted

	requestedKeys map[string]bool
	lookupCount   int
	// last is the result of the last prefetch, which was limited to pageBudget pages.
	last       *result[PrefetchResult[V]]
	pageBudget int
}

// fillValues copies the prefetched values of keys into values, and returns the remaining keys.
func (p *prefetcher[V]) fillValues(ctx context.Context, s *Source, keys []string, values map[string]V) []string {
	prefetched := p.prefetchIfCheaper(ctx, s, keys)
	var remaining []string
	for _, key := range keys {
		if value, found := prefetched.Values[key]; found {
			values[key] = value
		} else if prefetched.IsComplete {
			values[key] = prefetched.Default
		} else {
			remaining = append(remaining, key)
		}
	}
	return remaining
}

// prefetchIfCheaper returns the prefetched values, loading them if that saves requests. After an error it returns an
// empty result, so that the caller fetches by key.
func (p *prefetcher[V]) prefetchIfCheaper(ctx context.Context, s *Source, keys []string) PrefetchResult[V] {
	if p.lock.Acquire(ctx, 1) != nil {
		return PrefetchResult[V]{}
	}
	defer p.lock.Release(1)
	if p.last != nil && !p.last.isFresh(ctx, s) {
		p.last, p.pageBudget, p.lookupCount = nil, 0, 0
		clear(p.requestedKeys)
	}
	if p.last != nil && p.last.err == nil {
		return p.last.value
	}

	pages := p.recordLookup(ctx, keys)
	canSucceed := p.last == nil || (errs.Is[*servicenow.TooManyRowsError](p.last.err) && pages > 2*p.pageBudget)
	if pages <= prefetchRequestThreshold || !canSucceed {
		return PrefetchResult[V]{}
	}
	p.last, p.pageBudget = new(fetchResult(ctx, s, func(ctx context.Context) (PrefetchResult[V], error) {
		return p.Fetch(ctx, slices.Collect(maps.Keys(p.requestedKeys)), pages*s.client.PageSize())
	})), pages
	if p.last.err != nil {
		return PrefetchResult[V]{}
	}
	return p.last.value
}

// recordLookup records a lookup of keys, and returns the number of requests that a prefetch is expected to save.
func (p *prefetcher[V]) recordLookup(ctx context.Context, keys []string) int {
	newKeys := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return p.requestedKeys[key] })
	if len(newKeys) == 0 {
		return 0
	}
	for _, key := range newKeys {
		p.requestedKeys[key] = true
	}
	// A multi-key lookup is already batched, so it counts only for a small table.
	if len(newKeys) == 1 || p.IsSmallTable {
		p.lookupCount++
	}
	if p.lookupCount >= largeTableLookupThreshold || (p.IsSmallTable && p.lookupCount >= smallTableLookupThreshold) {
		return max(p.EstimateRequests(ctx, newKeys), prefetchPageBudget, p.lookupCount/lookupsPerRequest)
	}
	return p.EstimateRequests(ctx, newKeys)
}
