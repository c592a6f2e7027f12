// Package traffic reads an instance's request counts, violations and API analytics.
package traffic

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

// Reader reads one instance's traffic. It is safe for concurrent use.
type Reader struct {
	source    *lookup.Source
	client    *servicenow.Client
	rules     *store.Store
	directory *directory.Directory
	// logFallback is called with the cause when violations are scanned row by row instead of aggregated.
	logFallback func(ctx context.Context, cause error)

	getHistory func() *usage.History

	countsZone, violationsZone *zoneOffsetCache
	undated                    undatedRows
	// manyCallers is notified when a read of the counts exceeds [directory.MaxUsersQueriedByID] users.
	manyCallers broadcast
	// activeCallers holds the users whom the user.active column of the counts shows to be active, by sys_id.
	activeCallers sync.Map

	snapshotsByEndpoint, snapshotsByUser *lookup.Cache[*usage.TrafficSnapshot]
	unattributedDemand                   *lookup.Value[usage.DemandByUser]
	oldestCountHour                      *lookup.Value[time.Time]
}

// New returns a Reader with empty caches.
func New(
	source *lookup.Source,
	rules *store.Store,
	directory *directory.Directory,
	logFallback func(context.Context, error),
) *Reader {
	r := &Reader{
		source:      source,
		client:      source.Client(),
		rules:       rules,
		directory:   directory,
		logFallback: logFallback,
		getHistory:  func() *usage.History { return nil },
	}
	r.countsZone = newZoneOffsetCache(source, CountsTable, "count_start")
	r.violationsZone = newZoneOffsetCache(source, ViolationsTable, violationTimeColumn)
	r.snapshotsByEndpoint = r.newSnapshotCache(r.buildEndpointFilters)
	r.snapshotsByUser = r.newSnapshotCache(buildUserFilters)
	r.oldestCountHour = lookup.NewValue(source, r.fetchOldestCountHour)
	r.unattributedDemand = lookup.NewValue(source, r.fetchUnattributedDemand)
	return r
}

// WithHistory sets the function that returns the provider's history, or nil, and returns r. The history attributes the
// traffic of deleted and moved rules. If it has exclusions, violations are totaled by day, at the cost of more
// requests, so that an excluded day affects no other. Its Demand is not used. WithHistory must be called before r is
// used.
func (r *Reader) WithHistory(getHistory func() *usage.History) *Reader {
	r.getHistory = getHistory
	return r
}

func (r *Reader) hasExclusions() bool {
	history := r.getHistory()
	return history != nil && len(history.Exclusions) > 0
}

// ReadTraffic returns the counts and violations that match filter, with the visible rules.
func (r *Reader) ReadTraffic(ctx context.Context, filter Filter) (usage.Traffic, error) {
	return r.readTraffic(ctx, lookup.NoRowLimit, filter)
}

// readTraffic returns the traffic that matches any of filters, which must be disjoint. On error, it also returns the
// partial result.
func (r *Reader) readTraffic(ctx context.Context, maxCounts int, filters ...Filter) (usage.Traffic, error) {
	queries := make([]*violationQuery, len(filters))
	for i, filter := range filters {
		queries[i] = r.newViolationQuery(filter, 0)
	}
	traffic, err := r.runQueries(ctx, maxCounts, filters, queries)
	return traffic.WithHistory(r.getHistory()), err
}

// runQueries returns the counts that match filters and the violations of queries.
func (r *Reader) runQueries(
	ctx context.Context, maxCounts int, filters []Filter, queries []*violationQuery,
) (usage.Traffic, error) {
	traffic := usage.Traffic{Counts: usage.NewHourlyCounts(), HourlyViolations: usage.NewHourlyCounts()}
	rules, _, err := r.rules.ListVisibleRules(ctx)
	if err != nil {
		return traffic, err
	}
	traffic.Rules = ratelimit.RulesByID(rules)

	// The violation sample does not depend on the counts, so both are read concurrently.
	var sampling errgroup.Group
	sampling.Go(func() error {
		for _, query := range queries {
			if err := query.readSample(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	traffic.Counts, err = r.readCounts(ctx, maxCounts, filters...)
	if err := cmp.Or(err, sampling.Wait()); err != nil {
		return traffic, err
	}

	for _, query := range queries {
		query.splitsByDay = query.splitsByDay || (len(query.sample) > 0 && r.hasExclusions())
		accumulator, err := query.countViolations(ctx, traffic.Counts)
		if err != nil {
			return traffic, err
		}
		traffic.ViolationTotals = append(traffic.ViolationTotals, accumulator.listWithNames(accumulator.totals)...)
		traffic.UncountedViolations = append(
			traffic.UncountedViolations,
			accumulator.listWithNames(accumulator.uncounted)...)
		for hour := range accumulator.hourly.All() {
			traffic.HourlyViolations.Add(hour)
		}
	}
	return traffic, nil
}

// Now returns the current time on the instance's clock.
func (r *Reader) Now() time.Time { return r.client.InstanceTime() }
