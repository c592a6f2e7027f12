package traffic

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// maxConcurrentQueries limits concurrent aggregate queries, each of which may scan a million rows.
const maxConcurrentQueries = 4

// splitByHour divides totals into accumulator.hourly, for the hours with counts, and accumulator.uncounted.
func (v *violationQuery) splitByHour(
	ctx context.Context,
	accumulator *violationAccumulator,
	totals []usage.ViolationTotal,
) error {
	var hours []segment
	hasPartialHour := false
	for i, start := range v.hours {
		hour := segment{start, v.hours.getEnd(i)}
		// The totals omit the part of an hour that is outside the filter's range.
		isPartial := start.Before(v.filter.Since) || v.filter.isAfterRange(hour.to.Add(-time.Second))
		if isPartial || slices.ContainsFunc(totals, hour.overlaps) {
			hours, hasPartialHour = append(hours, hour), hasPartialHour || isPartial
		}
	}
	if len(hours) == 0 && !v.splitsByDay {
		accumulator.uncounted = accumulator.totals
		return nil
	}
	results, err := v.countSegments(ctx, hours)
	if err != nil {
		return err
	}
	for i, hourly := range results {
		for _, total := range hourly {
			count := usage.Count{RuleID: total.RuleID, User: total.User, Hour: hours[i].from, Requests: total.Count}
			accumulator.hourly.Add(count)
		}
	}

	areAllAttributed := true
	if v.splitsByDay {
		err = v.countUncountedByDay(ctx, accumulator, totals)
	} else {
		areAllAttributed, err = v.countUncounted(ctx, accumulator, totals)
	}
	if err != nil || (areAllAttributed && !hasPartialHour) {
		return err
	}
	return v.verifyZoneOffset(ctx, accumulator, len(hours))
}

// countUncounted adds the violations outside every counted hour to accumulator.uncounted. It reports whether all of
// them precede the first counted hour, which is the usual case.
func (v *violationQuery) countUncounted(
	ctx context.Context, accumulator *violationAccumulator, totals []usage.ViolationTotal,
) (areAllAttributed bool, err error) {
	if mergeRanges(totals).First.Before(v.hours[0]) {
		earlier, err := v.countSegments(ctx, []segment{{v.filter.Since, v.hours[0]}})
		if err != nil {
			return false, err
		}
		for _, total := range earlier[0] {
			accumulator.uncounted.add(total)
		}
	}
	areAllAttributed = true
	for _, remaining := range totals {
		remaining.Count -= accumulator.uncounted.get(remaining).Count + accumulator.sumHourly(remaining)
		if remaining.Count > 0 {
			areAllAttributed = false
			accumulator.uncounted.add(remaining)
		}
	}
	return areAllAttributed, nil
}

// countSegments returns the totals in each of segments, with one query each.
func (v *violationQuery) countSegments(ctx context.Context, segments []segment) ([][]usage.ViolationTotal, error) {
	if len(segments) == 0 {
		return nil, nil
	}
	offset, err := v.getZoneOffset(ctx)
	if err != nil {
		return nil, err
	}
	results := make([][]usage.ViolationTotal, len(segments))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentQueries)
	for i, segment := range segments {
		group.Go(func() (err error) {
			results[i], err = v.countBetween(ctx, segment.from, segment.to, offset)
			return err
		})
	}
	return results, group.Wait()
}

// verifyZoneOffset detects hourly queries that a DST change shifted onto a range without violations. The offset is
// valid for every hour if it is valid for the earliest and the latest violation.
func (v *violationQuery) verifyZoneOffset(
	ctx context.Context,
	accumulator *violationAccumulator,
	queriedHourCount int,
) error {
	if len(accumulator.hourly.Hours()) >= queriedHourCount {
		return nil // every hour's result was non-empty and in range
	}
	offset, err := v.getZoneOffset(ctx)
	if err != nil {
		return err
	}
	groups, err := v.groupByRuleAndUser(
		ctx,
		servicenow.AtOrAfter(violationTimeColumn, v.hours[0].Add(offset-maxDSTShift)),
	)
	nearby := v.decodeTotals(groups)
	if err != nil || len(nearby) == 0 {
		return err
	}
	span := mergeRanges(nearby)
	for _, at := range []time.Time{span.First, span.Last} {
		found, err := v.countBetween(ctx, at, at.Add(time.Second), offset)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return errAggregateMismatch
		}
	}
	return nil
}
