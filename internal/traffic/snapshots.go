package traffic

import (
	"context"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

const (
	// maxQueries is the number of filtered queries above which a full table scan is preferred.
	maxQueries = 5
	// unlimitedPages is a request count that exceeds the page count of any table.
	unlimitedPages = 100_000
	// trafficTableCount is the number of tables that a snapshot reads: counts and violations.
	trafficTableCount = 2
)

// GetSnapshots returns snapshots that together cover the traffic of users on endpoints. They are cached and must not be
// modified. On error, it also returns the partial result.
func (r *Reader) GetSnapshots(
	ctx context.Context, endpoints []string, users ratelimit.AffectedUsers,
) ([]*usage.TrafficSnapshot, error) {
	cache, keys := r.snapshotsByEndpoint, endpoints
	if userIDs, areListed := users.UserIDs(); areListed && len(servicenow.ChunkValues(userIDs)) <= maxQueries {
		cache, keys = r.snapshotsByUser, userIDs
	}
	return getDistinctSnapshots(ctx, cache, keys)
}

// GetUserSnapshots is like [Reader.GetSnapshots], but covers the traffic of userIDs on every endpoint.
func (r *Reader) GetUserSnapshots(ctx context.Context, userIDs []string) ([]*usage.TrafficSnapshot, error) {
	return getDistinctSnapshots(ctx, r.snapshotsByUser, userIDs)
}

func getDistinctSnapshots(
	ctx context.Context, cache *lookup.Cache[*usage.TrafficSnapshot], keys []string,
) ([]*usage.TrafficSnapshot, error) {
	byKey, err := cache.Get(ctx, keys...)
	var snapshots []*usage.TrafficSnapshot
	for _, snapshot := range byKey {
		if snapshot != nil && !slices.Contains(snapshots, snapshot) {
			snapshots = append(snapshots, snapshot)
		}
	}
	return snapshots, err
}

// newSnapshotCache returns a cache in which the keys of one batch share a snapshot. buildFilters returns one filter for
// each request URL that the keys need.
func (r *Reader) newSnapshotCache(
	buildFilters func(ctx context.Context, keys []string) ([]Filter, error),
) *lookup.Cache[*usage.TrafficSnapshot] {
	fetch := func(ctx context.Context, keys []string) (map[string]*usage.TrafficSnapshot, error) {
		filters, err := buildFilters(ctx, keys)
		if err != nil {
			return nil, err
		}
		snapshot, err := r.readSnapshot(ctx, lookup.NoRowLimit, filters...)
		byKey := map[string]*usage.TrafficSnapshot{}
		for _, key := range keys {
			byKey[key] = snapshot
		}
		return byKey, err
	}
	return lookup.NewCache(r.source, fetch).WithPrefetch(lookup.PrefetchOptions[*usage.TrafficSnapshot]{
		Fetch: func(
			ctx context.Context, _ []string, maxRows int,
		) (lookup.PrefetchResult[*usage.TrafficSnapshot], error) {
			snapshot, err := r.readSnapshot(ctx, maxRows, Filter{})
			return lookup.PrefetchResult[*usage.TrafficSnapshot]{IsComplete: true, Default: snapshot}, err
		},
		EstimateRequests: func(ctx context.Context, keys []string) int {
			filters, _ := buildFilters(ctx, keys) // fetch reports any error
			if len(filters) > maxQueries {
				return unlimitedPages
			}
			return trafficTableCount * len(filters)
		},
	})
}

func (r *Reader) buildEndpointFilters(ctx context.Context, endpoints []string) ([]Filter, error) {
	byEndpoint, err := r.rules.ListVisibleRulesByEndpoint(ctx, endpoints...)
	var ids []string
	for _, rules := range byEndpoint {
		for _, rule := range rules {
			ids = append(ids, rule.ID)
		}
	}
	if history := r.getHistory(); history != nil {
		ids = append(ids, history.RuleEndpoints.ListRuleIDs(endpoints)...)
		slices.Sort(ids)
		ids = slices.Compact(ids)
	}
	var filters []Filter
	for _, chunk := range servicenow.ChunkValues(ids) {
		filters = append(filters, Filter{RuleIDs: NewIDSet(chunk...)})
	}
	return filters, err
}

func buildUserFilters(_ context.Context, userIDs []string) ([]Filter, error) {
	var filters []Filter
	for _, chunk := range servicenow.ChunkValues(userIDs) {
		filters = append(filters, Filter{UserIDs: NewIDSet(chunk...)})
	}
	return filters, nil
}

func (r *Reader) readSnapshot(ctx context.Context, maxCounts int, filters ...Filter) (*usage.TrafficSnapshot, error) {
	traffic, err := r.readTraffic(ctx, maxCounts, filters...)
	snapshot := traffic.Snapshot()
	snapshot.IsComplete = err == nil && len(filters) == 1 && filters[0].RuleIDs == nil && filters[0].UserIDs == nil
	snapshot.IncludesUnattributed = len(filters) > 0 && filters[0].RuleIDs == nil
	return snapshot, err
}

// GetOldestCountHour returns the earliest hour that has a count, or the zero time if there is none. If the account
// cannot sort by count_start, it returns the hour of an arbitrary count.
func (r *Reader) GetOldestCountHour(ctx context.Context) (time.Time, error) {
	return r.oldestCountHour.Get(ctx)
}

func (r *Reader) fetchOldestCountHour(ctx context.Context) (time.Time, error) {
	oldest, found, err := r.fetchDatedRow(ctx, CountsTable, "count_start", servicenow.OrderBy("count_start"))
	if err != nil || !found {
		return time.Time{}, err
	}
	return oldest.ParseTime("count_start")
}
