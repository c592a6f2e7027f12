package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// errAggregateMismatch reports an Aggregate API result that fails verification. The caller falls back to a row scan.
var errAggregateMismatch = errors.New(
	"the Aggregate API ignored the time range or sort order, which happens without the query_range permission",
)

// aggregate counts the violations with the Aggregate API. It uses each group's minimum and maximum time to verify the
// range and sort order, which depend on the account's time zone and on the query_range permission.
func (v *violationQuery) aggregate(ctx context.Context, sampled *violationAccumulator) (*violationAccumulator, error) {
	totals, err := v.countInRange(ctx, 0)
	if errors.Is(err, errAggregateMismatch) {
		var offset time.Duration
		if offset, err = v.getZoneOffset(ctx); err == nil {
			totals, err = v.countInRange(ctx, offset)
		}
	}
	if err != nil {
		return nil, err
	}

	accumulator := v.newAccumulator()
	for _, total := range totals {
		accumulator.totals.add(total)
	}
	for key, seen := range sampled.totals {
		if accumulator.totals[key].Count < seen.Count {
			return nil, errors.New("the Aggregate API counted fewer violations for a user than the Table API returned")
		}
	}
	if sampled, err = v.verifyNewest(ctx, sampled, totals); err != nil {
		return nil, err
	}
	accumulator.newest, accumulator.names = sampled.newest, sampled.names
	return accumulator, v.splitByHour(ctx, accumulator, totals)
}

// countInRange returns the totals in the filter's time range. It also counts the rows outside it, to verify the bounds
// and that the Aggregate API counts every row that the Table API does.
func (v *violationQuery) countInRange(ctx context.Context, offset time.Duration) ([]usage.ViolationTotal, error) {
	since, until := v.filter.Since, v.filter.Until
	groups, err := v.aggregateBetween(ctx, since, until, offset)
	var earlier, later []servicenow.Group
	if err == nil && !since.IsZero() {
		earlier, err = v.aggregateBetween(ctx, time.Time{}, since, offset)
	}
	if err == nil && !until.IsZero() {
		later, err = v.aggregateBetween(ctx, until, time.Time{}, offset)
	}
	if err != nil {
		return nil, err
	}
	return v.decodeTotals(groups), v.verifyRowCount(ctx, slices.Concat(earlier, groups, later))
}

// verifyRowCount returns an error if groups, which cover all time, have fewer rows than the Table API reports.
func (v *violationQuery) verifyRowCount(ctx context.Context, groups []servicenow.Group) error {
	aggregated, expected := int(countRows(groups)), v.rowCount
	sampleRow, _ := findDatedRow(v.sample, violationTimeColumn)
	sampledAt, err := sampleRow.ParseTime(violationTimeColumn)
	isNewer := func(group servicenow.Group) bool { return group.Last.After(sampledAt) }
	if err == nil && expected > 0 && aggregated >= expected && slices.ContainsFunc(groups, isNewer) {
		// Rows inserted since the sample could offset omitted ones, so only the earlier rows are compared.
		aggregated, expected, err = v.countWithBothAPIs(ctx, sampledAt)
	}
	if err == nil && aggregated < expected {
		return fmt.Errorf("the Aggregate API counted %d of %d violations, as it does under a report_view ACL",
			aggregated, expected)
	}
	return err
}

// countWithBothAPIs returns the number of violations before end, according to the Aggregate API and the Table API.
func (v *violationQuery) countWithBothAPIs(ctx context.Context, end time.Time) (aggregated, listed int, err error) {
	offset, err := v.getZoneOffset(ctx)
	if err != nil {
		return 0, 0, err
	}
	query := v.filter.buildQuery().And(servicenow.Before(violationTimeColumn, end.Add(offset)))
	_, coverage, err := v.client.ListFirst(ctx, ViolationsTable, query, 1)
	if err != nil {
		return 0, 0, err
	}
	aggregated, err = v.client.CountRows(ctx, ViolationsTable.Name, query)
	return aggregated, coverage.Total, err
}

func countRows(groups []servicenow.Group) (rowCount int64) {
	for _, group := range groups {
		rowCount += group.Count
	}
	return rowCount
}

// countBetween is like aggregateBetween, but returns the totals that match the filter.
func (v *violationQuery) countBetween(
	ctx context.Context, from, to time.Time, offset time.Duration,
) ([]usage.ViolationTotal, error) {
	groups, err := v.aggregateBetween(ctx, from, to, offset)
	return v.decodeTotals(groups), err
}

// aggregateBetween returns the groups in [from, to), where a zero time is unbounded. It returns errAggregateMismatch if
// the result includes a row outside that range.
func (v *violationQuery) aggregateBetween(
	ctx context.Context, from, to time.Time, offset time.Duration,
) ([]servicenow.Group, error) {
	var inRange servicenow.Query
	if !from.IsZero() {
		inRange = servicenow.AtOrAfter(violationTimeColumn, from.Add(offset))
	}
	if !to.IsZero() {
		inRange = inRange.And(servicenow.Before(violationTimeColumn, to.Add(offset)))
	}
	groups, err := v.groupByRuleAndUser(ctx, inRange)
	for _, group := range groups {
		if group.First.Before(from) || (!to.IsZero() && !group.Last.Before(to)) {
			return nil, errAggregateMismatch
		}
	}
	return groups, err
}

func (v *violationQuery) groupByRuleAndUser(ctx context.Context, inRange servicenow.Query) ([]servicenow.Group, error) {
	query := v.filter.buildQuery().And(inRange)
	groups, err := v.client.CountByGroup(
		ctx,
		ViolationsTable.Name,
		query,
		violationTimeColumn,
		"rate_limit_rule",
		"user",
	)
	for _, group := range groups {
		if err := ViolationsTable.RequireColumns(group.Values, "rate_limit_rule", "user"); err != nil {
			return nil, err
		}
		if group.First.IsZero() {
			return nil, errors.New("the Aggregate API counted violations with an empty " + violationTimeColumn)
		}
	}
	return groups, err
}

// decodeTotals returns the groups that match the filter, as totals.
func (v *violationQuery) decodeTotals(groups []servicenow.Group) []usage.ViolationTotal {
	var totals []usage.ViolationTotal
	for _, group := range groups {
		ruleID, user := group.Values["rate_limit_rule"], decodeUser(group.Values)
		if v.filter.matches(ruleID, user.ID) {
			span := usage.TimeRange{First: group.First, Last: group.Last}
			totals = append(totals, usage.ViolationTotal{RuleID: ruleID, User: user, Count: group.Count, Range: span})
		}
	}
	return totals
}

// verifyNewest returns an accumulator whose sample is verified against totals to contain the newest violations.
func (v *violationQuery) verifyNewest(
	ctx context.Context,
	sampled *violationAccumulator,
	totals []usage.ViolationTotal,
) (*violationAccumulator, error) {
	when := mergeRanges(totals)
	if v.limit == 0 || len(totals) == 0 || v.isSampleNewestFirst(when.Last) {
		return sampled, nil
	}
	// A violation may have been inserted after the sample was read, so read the sample again.
	earlier := v.sample
	err := v.readSample(ctx)
	if err == nil && !v.isSampleNewestFirst(when.Last) {
		err = errAggregateMismatch
	}
	if err != nil {
		v.sample = earlier
		return nil, err
	}
	return v.accumulateSample()
}

func mergeRanges(totals []usage.ViolationTotal) usage.TimeRange {
	var span usage.TimeRange
	for _, total := range totals {
		span = span.Union(total.Range)
	}
	return span
}

func (v *violationQuery) isSampleNewestFirst(latest time.Time) bool {
	var times []time.Time
	for _, record := range v.sample {
		violation, err := decodeViolation(record)
		if err != nil || !v.filter.matches(violation.RuleID, violation.User.ID) {
			return false
		}
		times = append(times, violation.OccurredAt)
	}
	isDescending := slices.IsSortedFunc(times, func(a, b time.Time) int { return b.Compare(a) })
	return isDescending && len(times) > 0 && !times[0].Before(latest)
}
