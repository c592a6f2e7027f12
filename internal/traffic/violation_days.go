package traffic

import (
	"context"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// maxSegments is the number of segments above which a row scan is preferred. An instance that purges its traffic has
// at most 15 days of violations and 24 gaps between counted hours.
const maxSegments = 64

var errTooManyDays = errors.New("the violations span too many days to aggregate each day")

// segment is the half-open time range [from, to). Uncounted violations are totaled by segment when they are split by
// day: a segment lies within one day and overlaps no counted hour.
type segment struct{ from, to time.Time }

// findSegment returns the largest segment that contains at, which must not be in a counted hour.
func (h countedHours) findSegment(at time.Time, clock usage.Clock) segment {
	date := usage.DateOf(clock.TruncateToHour(at))
	found := segment{clock.StartOfDay(date), clock.StartOfDay(date + 1)}
	next := sort.Search(len(h), func(i int) bool { return h[i].After(at) })
	if next > 0 && h.getEnd(next-1).After(found.from) {
		found.from = h.getEnd(next - 1)
	}
	if next < len(h) && h[next].Before(found.to) {
		found.to = h[next]
	}
	return found
}

// listSegments returns the segments that overlap any of totals, clipped to the filter's time range.
func (v *violationQuery) listSegments(totals []usage.ViolationTotal) ([]segment, error) {
	var segments []segment
	extent := mergeRanges(totals)
	for at := extent.First; len(totals) > 0 && !at.After(extent.Last); {
		if hour, isCounted := v.hours.findHour(at); isCounted {
			at = v.hours.getEnd(slices.Index(v.hours, hour))
			continue
		}
		next := segment{at, v.hours.findSegment(at, v.clock).to}
		if v.filter.isAfterRange(next.to) {
			next.to = v.filter.Until
		}
		if slices.ContainsFunc(totals, next.overlaps) {
			segments = append(segments, next)
		}
		if at = next.to; len(segments) > maxSegments {
			return nil, errTooManyDays
		}
	}
	return segments, nil
}

func (s segment) overlaps(total usage.ViolationTotal) bool {
	return total.Range.First.Before(s.to) && !total.Range.Last.Before(s.from)
}

// countUncountedByDay adds the violations outside every counted hour to accumulator.uncounted, with one query for each
// segment. It returns errAggregateMismatch if the results do not add up to totals.
func (v *violationQuery) countUncountedByDay(
	ctx context.Context, accumulator *violationAccumulator, totals []usage.ViolationTotal,
) error {
	segments, err := v.listSegments(totals)
	if err != nil {
		return err
	}
	results, err := v.countSegments(ctx, segments)
	if err != nil {
		return err
	}
	found := violationTotals{}
	for _, total := range slices.Concat(results...) {
		accumulator.addUncounted(total)
		found.add(total)
	}
	for _, total := range totals {
		if found.get(total).Count+accumulator.sumHourly(total) < total.Count {
			return errAggregateMismatch
		}
	}
	return nil
}
