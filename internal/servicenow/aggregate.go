package servicenow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxGroups is the default number of groups at which the Aggregate API silently truncates its result.
const maxGroups = 100_000

// Group holds the aggregates of the rows whose group-by columns equal Values.
type Group struct {
	Values Record
	Count  int64
	// Sum is set only by [Client.SumByGroup].
	Sum int64
	// First and Last are the minimum and maximum of the time column. They are zero if it is empty in every row.
	First, Last time.Time
}

type groupResult struct {
	Stats struct {
		Count         json.Number
		Min, Max, Sum Record
	}
	Fields []struct{ Field, Value string } `json:"groupby_fields"`
}

// TooManyGroupsError reports that the Aggregate API may have truncated its result.
type TooManyGroupsError struct{ Table string }

func (e *TooManyGroupsError) Error() string {
	return fmt.Sprintf("the Aggregate API result for %s may be truncated, because it reached the limit of %d groups",
		e.Table, maxGroups)
}

// CountByGroup returns the row count and the range of timeColumn for the rows that match query, grouped by columns.
func (c *Client) CountByGroup(ctx context.Context, table string, query Query, timeColumn string,
	columns ...string) ([]Group, error) {
	return c.SumByGroup(ctx, table, query, "", timeColumn, columns...)
}

// SumByGroup is like [Client.CountByGroup], but also returns the sum of sumColumn unless that is empty.
func (c *Client) SumByGroup(
	ctx context.Context, table string, query Query, sumColumn, timeColumn string, columns ...string,
) ([]Group, error) {
	parameters := url.Values{"sysparm_min_fields": {timeColumn}, "sysparm_max_fields": {timeColumn}}
	if sumColumn != "" {
		parameters.Set("sysparm_sum_fields", sumColumn)
	}
	results, err := c.listGroups(ctx, table, query, parameters, columns)
	if err != nil {
		return nil, err
	}
	groups := make([]Group, len(results))
	for i, result := range results {
		if groups[i], err = result.parseGroup(timeColumn); err == nil && sumColumn != "" {
			groups[i].Sum, err = result.parseSum(table, sumColumn)
		}
		if err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// parseSum returns the sum of column. It accepts a decimal point, and parses an empty sum as 0.
func (r groupResult) parseSum(table, column string) (int64, error) {
	if err := (Table{Name: table}).RequireColumns(r.Stats.Sum, column); err != nil {
		return 0, err
	}
	sum, err := strconv.ParseFloat(cmp.Or(r.Stats.Sum[column], "0"), 64)
	return int64(sum), err
}

func (r groupResult) parseGroup(timeColumn string) (Group, error) {
	group := Group{Values: Record{}}
	for _, field := range r.Fields {
		group.Values[field.Field] = normalizeText(field.Value)
	}
	var err error
	if group.Count, err = r.Stats.Count.Int64(); err != nil {
		return Group{}, err
	}
	if r.Stats.Min.IsEmpty(timeColumn) {
		return group, nil
	}
	if group.First, err = r.Stats.Min.ParseTime(timeColumn); err != nil {
		return Group{}, err
	}
	group.Last, err = r.Stats.Max.ParseTime(timeColumn)
	return group, err
}

// CountRows returns the number of rows that match query, according to the Aggregate API. That API's access control
// differs from the Table API's, so the count may include or exclude rows that an ACL filters.
func (c *Client) CountRows(ctx context.Context, table string, query Query) (int, error) {
	var count int64
	err := c.getAggregate(ctx, table, query, url.Values{}, func(result json.RawMessage) (err error) {
		var group groupResult
		if err := json.Unmarshal(result, &group); err != nil {
			return err
		}
		count, err = group.Stats.Count.Int64()
		return err
	})
	return int(count), err
}

func (c *Client) listGroups(
	ctx context.Context, table string, query Query, parameters url.Values, columns []string,
) ([]groupResult, error) {
	var results []groupResult
	parameters.Set("sysparm_group_by", strings.Join(columns, ","))
	decode := func(result json.RawMessage) error { return json.Unmarshal(result, &results) }
	if err := c.getAggregate(ctx, table, query, parameters, decode); err != nil {
		return nil, err
	}
	if len(results) >= maxGroups {
		return nil, &TooManyGroupsError{Table: table}
	}
	return results, nil
}

func (c *Client) getAggregate(
	ctx context.Context, table string, query Query, parameters url.Values, decode func(json.RawMessage) error,
) error {
	if query.err != nil {
		return query.err
	}
	parameters.Set("sysparm_query", query.text)
	parameters.Set("sysparm_count", "true")
	return c.do(ctx, request{
		// The query cannot be made cheaper, so more attempts would only add load.
		onTimeout: func(timeoutCount int) (url.Values, bool) {
			return parameters, timeoutCount < persistentTimeoutCount
		},
		method:       http.MethodGet,
		route:        "/api/now/v1/stats/" + table,
		label:        table,
		query:        parameters,
		decodeResult: func(result json.RawMessage, _ http.Header) error { return decode(result) },
	})
}
