package traffic

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

const analyticsDayColumn = "start_period"

// analyticsKeyColumns are the group-by columns that identify a caller.
var analyticsKeyColumns = []string{"requestor", "api_name", "version", "method", "resource"}

// AnalyticsTable stores each caller's daily request total, whether or not a rule applies.
var AnalyticsTable = servicenow.Table{
	Name:    "sys_api_stats_requestor",
	Columns: append([]string{"sys_id", "count", analyticsDayColumn}, analyticsKeyColumns...),
}

var errAnalyticsRange error = &servicenow.RangeQueryError{Table: AnalyticsTable.Name, Column: analyticsDayColumn}

// AnalyticsFilter filters daily totals. A zero field matches every row.
type AnalyticsFilter struct {
	// Since matches the days that end after it.
	Since           time.Time
	UserID, APIName string
}

// APICaller is one user's request total for one API resource. Its strings are the stored values, which cannot be mapped
// to an endpoint.
type APICaller struct {
	User                               ratelimit.Principal
	APIName, Version, Method, Resource string
	Requests                           int64
}

// Analytics holds the callers with the most requests, and the request total of all matching callers.
type Analytics struct {
	TopCallers []APICaller
	Total      int64
	// UndatedRows is the number of matching rows that were skipped because their date is empty.
	UndatedRows int64
	// UncountedRows is the number of matching rows that the Table API reports and the Aggregate API omitted.
	UncountedRows int64
}

// AnalyticsAccessError reports denied access to the analytics table or to some of its rows or columns. It has no Unwrap
// method, because the generic access hint names the wrong role for this table.
type AnalyticsAccessError struct{ Cause error }

func (e *AnalyticsAccessError) Error() string { return e.Cause.Error() }

// AnalyticsSample is the result of reading one analytics row, which proves that every required column is readable.
type AnalyticsSample struct {
	reader *Reader
}

// SampleAnalytics reads one row and verifies its columns, because the Aggregate API may silently ignore an unreadable
// column. The response also sets the client's instance time.
func (r *Reader) SampleAnalytics(ctx context.Context) (AnalyticsSample, error) {
	rows, coverage, err := r.client.ListFirst(ctx, AnalyticsTable, servicenow.Query{}, 1)
	sample := AnalyticsSample{reader: r}
	switch {
	case err != nil:
	case coverage.Hidden > 0:
		err = &lookup.HiddenError{Table: AnalyticsTable.Name, Subject: "rows"}
	case len(rows) > 0:
		err = AnalyticsTable.RequireColumns(rows[0], AnalyticsTable.Columns...)
	}
	return sample, wrapAnalyticsError(err)
}

func wrapAnalyticsError(err error) error {
	if lookup.IsUnreadable(err) && !errs.Is[*servicenow.AuthError](err) {
		return &AnalyticsAccessError{Cause: err}
	}
	return err
}

// SumRequests aggregates the days that match filter on the instance, and returns at most limit callers.
func (s AnalyticsSample) SumRequests(ctx context.Context, filter AnalyticsFilter, limit int) (Analytics, error) {
	var result Analytics
	days, err := s.listDays(ctx, filter, &result)
	if err != nil {
		return Analytics{}, wrapAnalyticsError(err)
	}
	groups, err := s.sumSince(ctx, filter, days, result.UndatedRows)
	if err != nil {
		return Analytics{}, wrapAnalyticsError(err)
	}
	for _, group := range groups {
		if err := AnalyticsTable.RequireColumns(group.Values, analyticsKeyColumns...); err != nil {
			return Analytics{}, wrapAnalyticsError(err)
		}
		caller := APICaller{
			User: ratelimit.Principal{ID: group.Values["requestor"]}, Requests: group.Sum,
			APIName: group.Values["api_name"], Version: group.Values["version"],
			Method: group.Values["method"], Resource: group.Values["resource"],
		}
		if filter.matches(caller) {
			result.TopCallers, result.Total = append(result.TopCallers, caller), result.Total+caller.Requests
		}
	}
	slices.SortFunc(result.TopCallers, func(a, b APICaller) int {
		key := func(c APICaller) []string { return []string{c.User.ID, c.APIName, c.Resource, c.Method, c.Version} }
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), slices.Compare(key(a), key(b)))
	})
	result.TopCallers = result.TopCallers[:min(len(result.TopCallers), limit)]
	return result, s.reader.resolveCallerNames(ctx, result.TopCallers)
}

func (f AnalyticsFilter) buildQuery() servicenow.Query {
	var query servicenow.Query
	if f.UserID != "" {
		query = servicenow.In("requestor", f.UserID)
	}
	if f.APIName != "" {
		query = query.And(servicenow.In("api_name", f.APIName, ratelimit.NormalizeName(f.APIName)))
	}
	return query
}

// matches reports whether caller matches f. It is needed because the instance ignores invalid query terms.
func (f AnalyticsFilter) matches(caller APICaller) bool {
	return (f.UserID == "" || f.UserID == caller.User.ID) &&
		(f.APIName == "" || ratelimit.NormalizeName(f.APIName) == ratelimit.NormalizeName(caller.APIName))
}

func (s AnalyticsSample) sumBy(
	ctx context.Context, query servicenow.Query, columns ...string,
) ([]servicenow.Group, error) {
	return s.reader.client.SumByGroup(ctx, AnalyticsTable.Name, query, "count", analyticsDayColumn, columns...)
}

// listDays returns one group for each stored day that has rows for the user and API of filter. It sets the undated and
// uncounted rows of result.
func (s AnalyticsSample) listDays(
	ctx context.Context, filter AnalyticsFilter, result *Analytics,
) ([]servicenow.Group, error) {
	query := filter.buildQuery()
	days, err := s.sumBy(ctx, query, analyticsDayColumn)
	if err != nil {
		return nil, err
	}
	_, coverage, err := s.reader.client.ListFirst(ctx, AnalyticsTable, query, 1)
	if err == nil && coverage.HasTotal && int64(coverage.Total) > countRows(days) {
		days, err = s.sumBy(ctx, query, analyticsDayColumn) // the additional rows may have been inserted since
		result.UncountedRows = max(int64(coverage.Total)-countRows(days), 0)
	}
	if err != nil {
		return nil, err
	}
	if !coverage.HasTotal {
		s.reader.source.RecordUnverifiedRead(AnalyticsTable.Name)
	}
	rowCount := countRows(days)
	days = slices.DeleteFunc(days, func(day servicenow.Group) bool { return day.First.IsZero() })
	result.UndatedRows = rowCount - countRows(days)
	return days, nil
}

// sumSince returns the totals by caller for those of days that match filter, without the undatedRows rows that have no
// date. It uses days to verify the range of the result.
func (s AnalyticsSample) sumSince(
	ctx context.Context, filter AnalyticsFilter, days []servicenow.Group, undatedRows int64,
) ([]servicenow.Group, error) {
	var excluded, included usage.TimeRange
	for _, day := range days {
		starts := usage.TimeRange{First: day.First, Last: day.Last}
		if starts.First.Add(usage.Day).After(filter.Since) {
			included = included.Union(starts)
		} else {
			excluded = excluded.Union(starts)
		}
	}
	query := filter.buildQuery()
	switch {
	case included.First.IsZero():
		return nil, nil
	case !excluded.First.IsZero():
		return s.sumFromDay(ctx, query, excluded.Last, included.First)
	case undatedRows == 0:
		return s.sumBy(ctx, query, analyticsKeyColumns...)
	}
	// Any comparison excludes the undated rows, unless the instance ignores it.
	groups, err := s.sumFromDay(ctx, query, included.First.Add(-2*usage.Day), included.First)
	if err == nil && countRows(groups) >= countRows(days)+undatedRows {
		return nil, errAnalyticsRange
	}
	return groups, err
}

// sumFromDay returns the totals by caller from firstDay on. The query boundary is midway between dayBefore and
// firstDay, which is correct in most time zones. If the earliest day in the result is not firstDay, it retries with the
// account's zone offset.
func (s AnalyticsSample) sumFromDay(
	ctx context.Context, query servicenow.Query, dayBefore, firstDay time.Time,
) ([]servicenow.Group, error) {
	boundary := dayBefore.Add(firstDay.Sub(dayBefore)/2 + time.Second)
	groups, err := s.sumBy(ctx, query.And(servicenow.AtOrAfter(analyticsDayColumn, boundary)), analyticsKeyColumns...)
	if err != nil || findEarliestTime(groups).Equal(firstDay) {
		return groups, err
	}
	sampleRow, found, err := s.reader.fetchDatedRow(ctx, AnalyticsTable, analyticsDayColumn, servicenow.Query{})
	if err != nil || !found {
		return nil, cmp.Or(err, errAnalyticsRange)
	}
	offset, err := s.reader.client.DetectZoneOffset(ctx, AnalyticsTable, analyticsDayColumn, sampleRow)
	if err != nil {
		return nil, err
	}
	groups, err = s.sumBy(
		ctx,
		query.And(servicenow.AtOrAfter(analyticsDayColumn, boundary.Add(offset))),
		analyticsKeyColumns...)
	if err == nil && !findEarliestTime(groups).Equal(firstDay) {
		return nil, errAnalyticsRange
	}
	return groups, err
}

func findEarliestTime(groups []servicenow.Group) time.Time {
	var span usage.TimeRange
	for _, group := range groups {
		span = span.Union(usage.TimeRange{First: group.First, Last: group.Last})
	}
	return span.First
}

// resolveCallerNames sets the user name of each of callers. A deleted or hidden user keeps an empty name.
func (r *Reader) resolveCallerNames(ctx context.Context, callers []APICaller) error {
	ids := make([]string, len(callers))
	for i, caller := range callers {
		ids[i] = caller.User.ID
	}
	for i, match := range r.directory.Find(ctx, ratelimit.SingleUser, ids...) {
		if match.Err != nil && !ratelimit.IsNotFound(match.Err) && !lookup.IsUnreadable(match.Err) {
			return match.Err
		}
		if match.ID == ids[i] {
			callers[i].User.Name = match.Name
		}
	}
	return nil
}
