package traffic

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// MaxListedCounts is the row limit of [Reader.ListCounts]. A larger result needs gigabytes of memory in Terraform.
const MaxListedCounts = 200_000

// CountsTable stores the request count for each rule, user and hour.
var CountsTable = servicenow.Table{
	Name: "sys_rate_limit_count",
	Columns: []string{
		"sys_id",
		"rate_limit_rule",
		"user",
		"user.user_name",
		"user.active",
		"count_start",
		"request_count",
	},
}

// ListCounts returns the counts that match filter, sorted by hour, rule and user. If more than [MaxListedCounts] rows
// match, it returns a [*servicenow.TooManyRowsError].
func (r *Reader) ListCounts(ctx context.Context, filter Filter) ([]usage.Count, error) {
	counts, err := r.readCounts(ctx, MaxListedCounts, filter)
	if err != nil {
		return nil, err
	}
	return counts.Sorted(), nil
}

// readCounts returns the counts that match any of filters, which must be disjoint. Each filter may match at most
// maxRows rows. On error, it also returns the partial result.
func (r *Reader) readCounts(ctx context.Context, maxRows int, filters ...Filter) (*usage.HourlyCounts, error) {
	return lookup.RetryIfRowsDeleted(func() (*usage.HourlyCounts, error) {
		counts := usage.NewHourlyCounts()
		for _, filter := range filters {
			read := &countQuery{Reader: r, filter: filter, maxRows: maxRows, counts: counts}
			if err := read.run(ctx); err != nil {
				return counts, err
			}
		}
		return counts, nil
	})
}

// countQuery is one query of the counts table.
type countQuery struct {
	*Reader
	filter    Filter
	firstHour time.Time // the earliest start of an hour that ends after filter.Since
	maxRows   int

	counts   *usage.HourlyCounts
	rowCount int
}

func (c *countQuery) run(ctx context.Context) error {
	query := c.filter.buildQuery()
	if c.filter.matchesNothing() {
		return nil
	}
	if c.filter.Since.IsZero() {
		return c.source.ScanConsistent(ctx, CountsTable, query, c.maxRows, c.addRecord)
	}
	c.firstHour = c.filter.Since.Truncate(time.Second).Add(time.Second - time.Hour)

	// Add a time range to the query only if the result exceeds one page.
	page, coverage, err := c.client.ListFirst(ctx, CountsTable, query, c.client.PageSize())
	if err != nil {
		return err
	}
	if coverage.HasTotal && coverage.Total == len(page) {
		return visitEach(page, c.addRecord)
	}
	if sampleRow, found := findDatedRow(page, "count_start"); found {
		if query, err = c.addTimeRange(ctx, query, sampleRow, coverage.Total); err != nil {
			return err
		}
	}
	return c.source.ScanConsistent(ctx, CountsTable, query, lookup.NoRowLimit, c.addRecord)
}

// addTimeRange returns query restricted to the hours from c.firstHour on. rowCount is the number of rows that query
// matches. It returns an error if the restricted query matches more than c.maxRows.
func (c *countQuery) addTimeRange(
	ctx context.Context, query servicenow.Query, sampleRow servicenow.Record, rowCount int,
) (servicenow.Query, error) {
	if err := CountsTable.RequireColumns(sampleRow, "count_start"); err != nil {
		return query, err
	}
	offset, err := c.countsZone.getOffset(ctx, sampleRow)
	from := c.firstHour.Add(offset)
	if err == nil && rowCount > c.maxRows {
		var recent servicenow.Coverage
		_, recent, err = c.client.ListFirst(ctx, CountsTable, query.And(servicenow.AtOrAfter("count_start", from)), 1)
		if recent.Total > c.maxRows {
			err = c.newTooManyRowsError()
		}
	}
	return query.And(servicenow.AtOrAfter("count_start", from.Add(-maxDSTShift))), err
}

func (c *countQuery) addRecord(record servicenow.Record) error {
	if c.undated.skip(CountsTable, "count_start", record) {
		return nil
	}
	count, err := decodeCount(record)
	if err != nil {
		return err
	}
	isSet := record["request_count"] != ""
	isInRange := !count.Hour.Before(c.firstHour) && !c.filter.isAfterRange(count.Hour)
	if !isSet || !isInRange || !c.filter.matches(count.RuleID, count.User.ID) {
		return nil
	}
	c.rowCount++
	if c.rowCount > c.maxRows {
		return c.newTooManyRowsError()
	}
	userCount := len(c.counts.Users())
	c.counts.Add(count)
	if isNewUser := len(c.counts.Users()) > userCount; isNewUser {
		if record["user.active"] == "true" {
			c.activeCallers.Store(count.User.ID, count.User)
		} else {
			c.activeCallers.Delete(count.User.ID)
		}
		if userCount == directory.MaxUsersQueriedByID {
			c.manyCallers.notify()
		}
	}
	return nil
}

// FindActiveCaller returns the user of the last count that r read for userID if it showed them to be active, which
// saves a lookup. found is false if there is no such count, or the column is unreadable.
func (r *Reader) FindActiveCaller(userID string) (user ratelimit.Principal, found bool) {
	value, _ := r.activeCallers.Load(userID)
	user, found = value.(ratelimit.Principal)
	return user, found
}

func (c *countQuery) newTooManyRowsError() error {
	return &servicenow.TooManyRowsError{Table: CountsTable.Name, MaxRows: c.maxRows}
}

func decodeCount(record servicenow.Record) (usage.Count, error) {
	count := usage.Count{RuleID: record["rate_limit_rule"], User: decodeUser(record)}
	err := CountsTable.RequireColumns(record, "rate_limit_rule", "user", "count_start", "request_count")
	requests := record["request_count"]
	if err != nil || requests == "" { // an integer column is empty until it is first set
		return count, err
	}
	if count.Requests, err = strconv.ParseInt(requests, 10, 64); err != nil {
		return count, fmt.Errorf(
			"column request_count of row %s has the non-integer value %.100q",
			record.ID(),
			requests,
		)
	}
	count.Hour, err = record.ParseTime("count_start")
	return count, err
}

func visitEach(records []servicenow.Record, visit lookup.Visitor) error {
	for _, record := range records {
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}
