package lookup

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// newSlowEchoCache returns a cache whose fetch takes 1 second and maps each key to itself.
func newSlowEchoCache(fetches *[]time.Time, fetchErr error) *Cache[string] {
	var mu sync.Mutex
	return NewCache(newOfflineSource(), func(_ context.Context, keys []string) (map[string]string, error) {
		mu.Lock()
		*fetches = append(*fetches, time.Now())
		mu.Unlock()
		time.Sleep(time.Second)
		values := map[string]string{}
		for _, key := range keys {
			values[key] = key
		}
		if slices.Contains(keys, "hidden") {
			return nil, &HiddenError{}
		}
		return values, fetchErr
	})
}

func TestCacheGet_ConcurrentCalls_ShareOneFetchPerWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches []time.Time
		cache, start := newSlowEchoCache(&fetches, nil), time.Now()
		var group sync.WaitGroup
		for i := range 10 {
			group.Go(func() {
				key := fmt.Sprint(i)
				if values, err := cache.Get(t.Context(), key); values[key] != key {
					t.Errorf("Get(%[1]q) = %[2]q, %[3]v, expected %[1]q", key, values, err)
				}
			})
			time.Sleep(3 * time.Millisecond)
		}
		group.Wait()
		expected := []time.Time{start.Add(20 * time.Millisecond), start.Add(41 * time.Millisecond)}
		if !slices.EqualFunc(fetches, expected, time.Time.Equal) {
			t.Errorf("fetch times = %v, expected %v", fetches, expected)
		}
	})
}

func TestCacheGet_ValueOrError_IsCachedUntilInvalidated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for fetchErr, secondKey := range map[error]string{nil: "a", errors.New("down"): "b"} {
			var fetches []time.Time
			cache := newSlowEchoCache(&fetches, fetchErr)
			_, _ = cache.Get(t.Context(), "a")
			if _, err := cache.Get(t.Context(), secondKey); !errors.Is(err, fetchErr) || len(fetches) != 1 {
				t.Errorf("Get() error = %v after %d fetches, expected %v after 1", err, len(fetches), fetchErr)
			}
			cache.Invalidate("a")
			_, _ = cache.Get(t.Context(), "a")
			fixture.AssertEqual(t, "fetches", len(fetches), 2)
		}
	})
}

func TestCacheGet_HiddenRowsOfOneKey_DoNotFailOtherKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches []time.Time
		cache := newSlowEchoCache(&fetches, nil)
		var group sync.WaitGroup
		get := func(key string) {
			if _, err := cache.Get(t.Context(), key); (err != nil) != (key == "hidden") {
				t.Errorf("Get(%q) error = %v, expected an error only for the hidden key", key, err)
			}
		}
		for _, key := range []string{"a", "hidden", "b"} {
			group.Go(func() { get(key) })
		}
		group.Wait()
		get("later")
	})
}

// newOfflineSource returns a Source for caches whose fetch makes no request.
func newOfflineSource() *Source {
	client, err := servicenow.New(servicenow.Config{
		URL: &url.URL{
			Scheme: "http",
			Host:   "127.0.0.1",
		},
		Credentials: servicenow.Credentials{APIKey: "key"},
		PageSize:    10,
	})
	if err != nil {
		panic(err)
	}
	return NewSource(client)
}

func TestCacheGet_FailFastOrCanceledError_IsNotReused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches []time.Time
		cache, failFast := newSlowEchoCache(&fetches, errors.New("down")), throttle.WithFailFast(t.Context())
		canceled, cancel := context.WithCancel(t.Context())
		cancel()
		for i, step := range []struct {
			ctx     context.Context
			fetches int
		}{{canceled, 1}, {failFast, 2}, {failFast, 2}, {t.Context(), 3}, {t.Context(), 3}, {failFast, 3}} {
			_, _ = cache.Get(step.ctx, fmt.Sprint(i))
			fixture.AssertEqual(t, fmt.Sprint("fetches after step ", i), len(fetches), step.fetches)
		}
	})
}

func TestCacheGet_SharedFailFastBatchFails_FetchesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := NewCache(newOfflineSource(), func(ctx context.Context, _ []string) (map[string]int, error) {
			if throttle.IsFailFast(ctx) {
				return nil, errors.New("throttled")
			}
			return map[string]int{"a": 1}, nil
		})
		go func() { _, _ = cache.Get(throttle.WithFailFast(t.Context()), "a") }()
		synctest.Wait()
		value, err := cache.GetOne(t.Context(), "a")
		fixture.RequireNoError(t, err)
		fixture.AssertEqual(t, "value", value, 1)
	})
}
