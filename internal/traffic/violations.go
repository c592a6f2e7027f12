package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

const (
	violationTimeColumn = "sys_created_on"
	// violationSampleSize is the minimum number of rows in the sample. If it contains every row, no further request is
	// needed.
	violationSampleSize = 200
)

// ViolationsTable stores one row for each request that a rule rejected with 429.
var ViolationsTable = servicenow.Table{
	Name:    "sys_rate_limit_violations",
	Columns: []string{"sys_id", "rate_limit_rule", "user", "user.user_name", violationTimeColumn},
}

// Violations holds the totals and the newest rows of the violations that match a filter.
type Violations struct {
	Totals []usage.ViolationTotal
	Newest []usage.Violation
}

// ListViolations returns the totals of all violations that match filter, and the newest limit rows.
func (r *Reader) ListViolations(ctx context.Context, filter Filter, limit int) (Violations, error) {
	read := r.newViolationQuery(filter, limit)
	if err := read.readSample(ctx); err != nil {
		return Violations{}, err
	}
	accumulator, err := read.countViolations(ctx, usage.NewHourlyCounts())
	if err != nil {
		return Violations{}, err
	}
	accumulator.keepNewest()
	return Violations{Totals: accumulator.listWithNames(accumulator.totals), Newest: accumulator.newest}, nil
}

// violationQuery is one read of the violations table.
type violationQuery struct {
	*Reader
	filter Filter
	limit  int
	// counts determines the hours for which hourly violation counts are needed.
	counts *usage.HourlyCounts
	hours  countedHours
	clock  usage.Clock
	// cursor is set for a recording, which reads the violations from cursor.From.
	cursor *usage.ViolationCursor
	// splitsByDay is set if no uncounted total may span two days or a counted hour.
	splitsByDay bool
	// sample is the first page of a query sorted by descending time.
	sample           []servicenow.Record
	isSampleComplete bool
	// rowCount is the Table API's total for the filter, ignoring Since. It is 0 if the response had no total.
	rowCount int
}

func (r *Reader) newViolationQuery(filter Filter, limit int) *violationQuery {
	filter.Since, filter.Until = filter.Since.Truncate(time.Second), filter.Until.Truncate(time.Second)
	return &violationQuery{Reader: r, filter: filter, limit: limit}
}

// countViolations aggregates the violations, by hour for the hours in counts. It uses the Aggregate API if the result
// can be verified, and a row scan otherwise. readSample must be called first.
func (v *violationQuery) countViolations(
	ctx context.Context,
	counts *usage.HourlyCounts,
) (*violationAccumulator, error) {
	v.counts, v.hours, v.clock = counts, counts.Hours(), usage.Traffic{Counts: counts}.Clock()
	if v.cursor != nil {
		hours := slices.DeleteFunc(append(v.cursor.OpenHours(), v.hours...), v.cursor.From.After)
		slices.SortFunc(hours, time.Time.Compare)
		v.hours = slices.CompactFunc(hours, time.Time.Equal)
	}
	accumulator, err := v.accumulateSample()
	if err != nil || v.isSampleComplete {
		return accumulator, err
	}
	if _, found := findDatedRow(v.sample, violationTimeColumn); !found { // the aggregates cannot be verified
		return v.scanRows(ctx)
	}

	// The Aggregate API has separate ACLs, so the row scan can succeed where it fails.
	accumulator, cause := v.aggregate(ctx, accumulator)
	if cause == nil {
		cause = v.resolveUserNames(ctx, accumulator)
	}
	if cause == nil {
		return accumulator, nil
	}
	v.logFallback(ctx, cause)
	if accumulator, err = v.scanRows(ctx); err != nil {
		err = fmt.Errorf("%w; the violations were being scanned row by row because %s", err, cause.Error())
	}
	return accumulator, err
}

// readSample reads the newest rows into v.sample. Decoding them verifies that the filter's columns are readable.
func (v *violationQuery) readSample(ctx context.Context) error {
	if v.filter.matchesNothing() {
		v.isSampleComplete = true
		return nil
	}
	rows := max(v.limit, min(violationSampleSize, v.client.PageSize()))
	sample, coverage, err := v.client.ListNewest(ctx, ViolationsTable, v.filter.buildQuery(), rows)
	if err != nil {
		return err
	}
	if coverage.Hidden > 0 {
		return &lookup.HiddenError{Table: ViolationsTable.Name, Subject: "rows"}
	}
	if coverage.HasTotal {
		v.rowCount = coverage.Total
	} else {
		v.source.RecordUnverifiedRead(ViolationsTable.Name)
	}
	v.sample, v.isSampleComplete = sample, coverage.HasTotal && coverage.Total == len(sample)
	return nil
}

func (v *violationQuery) accumulateSample() (*violationAccumulator, error) {
	accumulator := v.newAccumulator()
	return accumulator, visitEach(v.sample, accumulator.addRow)
}

func (v *violationQuery) getZoneOffset(ctx context.Context) (time.Duration, error) {
	sampleRow, _ := findDatedRow(v.sample, violationTimeColumn)
	return v.violationsZone.getOffset(ctx, sampleRow)
}

func (v *violationQuery) scanRows(ctx context.Context) (*violationAccumulator, error) {
	query := v.filter.buildQuery()
	if _, found := findDatedRow(v.sample, violationTimeColumn); found && !v.filter.Since.IsZero() {
		offset, err := v.getZoneOffset(ctx)
		if err != nil {
			return nil, err
		}
		from := v.filter.Since
		if hour, counted := v.hours.findHour(from); counted {
			from = hour
		}
		query = query.And(servicenow.AtOrAfter(violationTimeColumn, from.Add(offset-maxDSTShift)))
	}
	return lookup.RetryIfRowsDeleted(func() (*violationAccumulator, error) {
		accumulator := v.newAccumulator()
		return accumulator, v.source.ScanConsistent(ctx, ViolationsTable, query, lookup.NoRowLimit, accumulator.addRow)
	})
}

// resolveUserNames looks up the users in accumulator that have no name. It returns an error if sys_user hides names
// that violation rows expose, because only a row scan can then resolve them.
func (v *violationQuery) resolveUserNames(ctx context.Context, accumulator *violationAccumulator) error {
	unnamed := map[string]bool{}
	for key := range accumulator.totals {
		if _, seen := accumulator.names[key.userID]; !seen && key.userID != "" {
			unnamed[key.userID] = true
		}
	}
	rowsShowNames := slices.ContainsFunc(
		v.sample,
		func(row servicenow.Record) bool { return decodeUser(row).Name != "" },
	)
	for _, match := range v.directory.Find(ctx, ratelimit.SingleUser, slices.Sorted(maps.Keys(unnamed))...) {
		isHidden := lookup.IsUnreadable(match.Err) || (match.Err == nil && match.Name == "")
		switch {
		case isHidden && rowsShowNames:
			return errors.New("violation rows expose user names that sys_user hides")
		case isHidden, ratelimit.IsNotFound(match.Err):
		case match.Err != nil:
			return match.Err
		default:
			accumulator.names[match.ID] = match.Name
		}
	}
	return nil
}

// ListRecentViolations returns the violation totals under ruleIDs in the instance's current and previous clock hour.
func (r *Reader) ListRecentViolations(ctx context.Context, ruleIDs []string) ([]usage.ViolationTotal, error) {
	hourStart, err := r.GetOldestCountHour(ctx)
	lastHour := usage.NewClock(hourStart).TruncateToHour(r.Now()).Add(-time.Hour)
	if err != nil { // the clock is unknown, so cover every possible start of the last hour
		lastHour = r.Now().Add(-2 * time.Hour)
	}
	found, err := r.ListViolations(ctx, Filter{RuleIDs: NewIDSet(ruleIDs...), Since: lastHour}, 0)
	return found.Totals, err
}
