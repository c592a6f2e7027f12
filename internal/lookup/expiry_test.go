package lookup

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var users = servicenow.Table{Name: simulator.UsersTable, Columns: []string{"sys_id", "user_name"}}

func TestCache_RateLimitWait_ExpiresValuesErrorsAndPrefetches(t *testing.T) {
	t.Parallel()
	f := fixture.New(t, simulator.Quirks{})
	source, reads := NewSource(f.NewClient()), 0
	newCountingValue := func(err error) *Value[int] {
		return NewValue(source, func(context.Context) (int, error) { reads++; return reads, err })
	}
	succeeding, failing := newCountingValue(nil), newCountingValue(errors.New("down"))
	table := NewCache[int](source, nil).WithPrefetch(PrefetchOptions[int]{
		EstimateRequests: func(context.Context, []string) int { return 10 },
		Fetch: func(context.Context, []string, int) (PrefetchResult[int], error) {
			reads++
			return PrefetchResult[int]{IsComplete: true}, nil
		},
	})
	getAll := func() {
		_, _ = succeeding.Get(t.Context())
		_, _ = failing.Get(t.Context())
		_, _ = table.Get(t.Context(), "key")
	}
	getAll()
	f.InjectFault("", simulator.UsersTable, 1, simulator.RespondQueueFull)
	fixture.RequireNoError(t, source.ScanAll(t.Context(), users, servicenow.Query{}, NoRowLimit, discardRecord))
	getAll()
	fixture.AssertEqual(t, "reads after a backoff", reads, 3)
	f.TriggerRateLimitWait(source.Client())
	getAll()
	getAll()
	fixture.AssertEqual(t, "reads after a wait", reads, 6)
}

func TestValueGet_ReadSpansWait_IsRepeatedOnce(t *testing.T) {
	for throttledPage, expectedReads := range map[int]int{0: 1, 1: 2} {
		t.Run(fmt.Sprint(throttledPage), func(t *testing.T) {
			t.Parallel()
			f := fixture.New(t, simulator.Quirks{})
			f.PageSize = 4
			source, reads := NewSource(f.NewClient()), 0
			table := NewValue(source, func(ctx context.Context) (int, error) {
				reads++
				f.InjectFault("", simulator.UsersTable, throttledPage, simulator.PassThrough)
				f.InjectFault("", simulator.UsersTable, 1, simulator.RespondRateLimited("rule", "1"))
				return reads, source.ScanAll(ctx, users, servicenow.Query{}, NoRowLimit, discardRecord)
			})
			for range 2 {
				_, err := table.Get(t.Context())
				fixture.RequireNoError(t, err)
			}
			fixture.AssertEqual(t, "reads", reads, expectedReads)
		})
	}
}
