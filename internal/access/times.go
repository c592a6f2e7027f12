package access

import (
	"context"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// findDatedRow returns the first row of s with a valid timestamp in column, and that timestamp.
func (s sample) findDatedRow(column string) (row servicenow.Record, timestamp time.Time, isFound bool) {
	for _, row := range s.rows {
		if timestamp, err := row.ParseTime(column); err == nil {
			return row, timestamp, true
		}
	}
	return nil, time.Time{}, false
}

// matchesRow reports whether query matches row on the instance.
func (c Checker) matchesRow(
	ctx context.Context,
	s sample,
	row servicenow.Record,
	query servicenow.Query,
) (bool, error) {
	rows, _, err := c.Client.ListFirst(ctx, s.Table, servicenow.In("sys_id", row.ID()).And(query), 1)
	return len(rows) > 0, err
}

// checkTimeRange checks query_range on the table's time column. It is not essential: the gate is only slower without
// it.
func (c Checker) checkTimeRange(ctx context.Context, s sample) Check {
	check := Check{Name: s.Name + ": query_range on " + s.timeColumn,
		NeededFor: "since, and efficient reads of large traffic tables"}
	row, timestamp, isFound := s.findDatedRow(s.timeColumn)
	if !isFound {
		return check.markUntested(noRowsMessage)
	}
	isIgnored, err := c.matchesRow(ctx, s, row, servicenow.AfterInEveryZone(s.timeColumn, timestamp))
	switch {
	case err != nil:
		return check.withError(err, formatRangeFix(s.timeColumn))
	case isIgnored:
		return check.markFailed(formatRangeFix(s.timeColumn))
	}
	return check.markPassed()
}

// checkTimeZone checks that the instance interprets a query's timestamps in some time zone. Any zone passes, since
// reads detect the offset. It queries a rule, because every instance has built-in rules.
func (c Checker) checkTimeZone(ctx context.Context, rules sample) Check {
	const column = "sys_created_on"
	check := Check{Name: "The account's time zone", NeededFor: "since"}
	row, timestamp, isFound := rules.findDatedRow(column)
	if !isFound {
		return check.markUntested("No readable rule is available for this check.")
	}
	if isIgnored, err := c.matchesRow(
		ctx,
		rules,
		row,
		servicenow.AfterInEveryZone(column, timestamp),
	); err != nil ||
		isIgnored {
		return check.markUntested("The instance did not filter rules by " + column + ", which requires query_range.")
	}
	const fix = "The instance's interpretation of query timestamps matches no time zone. Set the account's zone to GMT."
	isFound, err := c.matchesRow(ctx, rules, row, servicenow.InAnyZone(column, timestamp))
	switch {
	case err != nil:
		return check.withError(err, fix)
	case !isFound:
		return check.markFailed(fix)
	}
	return check.markPassed()
}
