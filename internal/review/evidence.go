package review

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// evidence holds every source of demand for the endpoints of a change.
type evidence struct {
	snapshots []*usage.TrafficSnapshot
	// history is the zero value if the provider has no history.
	history usage.History
	// erased is the demand whose counts the policy's earlier writes deleted.
	erased usage.Demand
}

// mergeDemand returns the highest demand on c's endpoint, across all sources and without the excluded days. It includes
// at least every user whom c affects.
func (e evidence) mergeDemand(c *limitChange) usage.DemandByUser {
	endpoint, sources := c.endpoint.Canonical, e.listDemandSources()
	var affected ratelimit.AffectedUsers
	affected.Merge(c.reduced)
	affected.Merge(c.newlyUnlimited)
	if userIDs, areListed := affected.UserIDs(); areListed {
		for i, source := range sources {
			sources[i] = usage.Demand{endpoint: source[endpoint].Select(userIDs)}
		}
	}
	return e.history.Exclusions.Filter(usage.MergeEndpointDemand(endpoint, sources...))
}

// listDemandSources returns the demand of each source, oldest first.
func (e evidence) listDemandSources() []usage.Demand {
	sources := []usage.Demand{e.erased, e.history.Demand}
	for _, snapshot := range e.snapshots {
		sources = append(sources, snapshot.Demand)
	}
	return sources
}

// readEvidence reads the history, and the traffic of the users whose limit changes can reduce. It reads nothing if
// changes contain no reduction.
func readEvidence(ctx context.Context, instance InstanceReader, changes []*limitChange) (evidence, error) {
	if !slices.ContainsFunc(changes, (*limitChange).isReduction) {
		return evidence{}, nil
	}
	// Decode concurrently: a long history takes about as long as a request.
	var (
		history    *usage.History
		historyErr error
		decoding   sync.WaitGroup
		endpoints  []string
	)
	for _, c := range changes {
		if c.isReduction() {
			endpoints = append(endpoints, c.endpoint.Canonical)
		}
	}
	decoding.Go(func() { history, historyErr = instance.LoadHistory(endpoints...) })
	for _, c := range changes {
		if c.isReduction() && !c.mayHaveCounts { // the history attributes the counts of deleted rules
			decoding.Wait()
			c.mayHaveCounts = history != nil &&
				len(history.RuleEndpoints.ListRuleIDs([]string{c.endpoint.Canonical})) > 0
		}
	}
	sources, err := readTraffic(
		ctx,
		instance,
		changes,
		func(c *limitChange) ratelimit.AffectedUsers { return c.reduced },
	)
	decoding.Wait()
	if history != nil {
		sources.history = *history
	}
	return sources, cmp.Or(historyErr, err)
}

// readTraffic reads the instance's counts and violations for the users that selectUsers returns for each change.
func readTraffic(
	ctx context.Context,
	instance InstanceReader,
	changes []*limitChange,
	selectUsers func(*limitChange) ratelimit.AffectedUsers,
) (evidence, error) {
	var (
		endpoints []string
		users     ratelimit.AffectedUsers
		roles     = map[ratelimit.Principal]bool{}
	)
	for _, c := range changes {
		if c.mayHaveCounts && !selectUsers(c).IsEmpty() {
			endpoints = append(endpoints, c.endpoint.Canonical)
			users.Merge(selectUsers(c))
			for _, role := range c.roles {
				roles[role], roles[adminRole] = true, true
			}
		}
	}
	if len(endpoints) == 0 {
		return evidence{}, nil
	}
	finishPrefetch := instance.PrefetchOnLargeRead(func() {
		instance.PrefetchGrants(ctx, slices.Collect(maps.Keys(roles)))
	})
	defer finishPrefetch()
	snapshots, err := instance.GetSnapshots(ctx, endpoints, users)
	return evidence{snapshots: snapshots}, err
}

// readRetainedCounts returns the time range of the counts that the instance retains. A filtered snapshot may not
// include the oldest count, in which case it is queried. If that query fails, the snapshot's shorter range is used.
func (e evidence) readRetainedCounts(ctx context.Context, instance InstanceReader) usage.RetainedCounts {
	retained := usage.RetainedCounts{Now: instance.Now(), CountedHours: map[string]usage.Periods{}}
	var countSpan usage.TimeRange
	for _, snapshot := range e.snapshots {
		countSpan = countSpan.Union(usage.TimeRange{First: snapshot.OldestCountHour()})
		for rule, hours := range snapshot.CountedHours {
			retained.CountedHours[rule] = retained.CountedHours[rule].Union(hours)
		}
	}
	isComplete := func(snapshot *usage.TrafficSnapshot) bool { return snapshot.IsComplete }
	spansFullDay := !countSpan.First.IsZero() && retained.Now.Sub(countSpan.First) >= usage.Day-time.Hour
	if len(e.snapshots) > 0 && !spansFullDay && !slices.ContainsFunc(e.snapshots, isComplete) {
		oldest, _ := instance.GetOldestCountHour(instance.WithFailFast(ctx))
		countSpan = countSpan.Union(usage.TimeRange{First: oldest})
	}
	retained.OldestCountHour = countSpan.First
	return retained
}

// observation is the coverage of the users whose limit change reduces.
type observation struct {
	change *limitChange
	usage.Coverage
}

// listObservations returns one observation for each reduction, in ascending order of observed hours.
func (e evidence) listObservations(
	ctx context.Context,
	instance InstanceReader,
	changes []*limitChange,
	actual reconcile.RulesByEndpoint,
	minEvidenceDays int64,
) []observation {
	retained := e.readRetainedCounts(ctx, instance)
	window := time.Duration(evidenceWindowFactor*minEvidenceDays) * usage.Day
	var observations []observation
	for _, c := range changes {
		if c.isReduction() {
			endpoint, current := c.endpoint.Canonical, usage.ObservedHours{}
			current.Add(retained, actual[endpoint])
			coverage := usage.ComputeCoverage(
				endpoint,
				c.reduced,
				retained.Now,
				window,
				e.history.Observed,
				current,
			)
			observations = append(observations, observation{c, coverage})
		}
	}
	slices.SortStableFunc(observations, compareObservations)
	return observations
}

func compareObservations(a, b observation) int { return cmp.Compare(a.Hours, b.Hours) }
