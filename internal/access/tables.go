package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

// table describes a table that the provider reads.
type table struct {
	servicenow.Table
	neededFor   string
	isEssential bool
	// grantHint describes how to grant read access. If it is empty, defaultGrantHint applies.
	grantHint string
	// timeColumn is the column that queries filter by time, if any.
	timeColumn string
	// isPrincipalTable is true for users and roles, where a hidden row affects only configurations that name it.
	isPrincipalTable bool
	// isAggregated is true if the provider always reads the table through the Aggregate API.
	isAggregated bool
}

const defaultGrantHint = "Grant the account a read ACL on it."

var rulesTable = table{
	Table: store.RulesTable, neededFor: "everything", isEssential: true,
	grantHint: "Grant the account the role rate_limit_admin, and snc_platform_rest_api_access where the REST API's " +
		"own ACL is on.",
}

const neededForEvidence = "the gate, the history and callers"

var otherTables = []table{
	{Table: directory.UsersTable, neededFor: "users by name", isEssential: true, isPrincipalTable: true},
	{Table: directory.RolesTable, neededFor: "roles by name", isEssential: true, isPrincipalTable: true},
	{
		Table: directory.GrantsTable, neededFor: "the gate, where there are role rules", isEssential: true,
		grantHint: "Grant the account a read ACL on it, or the role itil.",
	},
	{Table: traffic.CountsTable, neededFor: neededForEvidence, isEssential: true, timeColumn: "count_start"},
	{
		Table:        traffic.ViolationsTable,
		neededFor:    neededForEvidence,
		isEssential:  true,
		timeColumn:   "sys_created_on",
		isAggregated: true,
	},
	{Table: directory.TablesTable, neededFor: "warnings of a misspelled table"},
	{Table: directory.ViewsTable, neededFor: "warnings of a misspelled table"},
	{
		Table:        traffic.AnalyticsTable,
		neededFor:    "servicenow_api_traffic",
		timeColumn:   "start_period",
		isAggregated: true,
		grantHint:    "Grant the account the role api_analytics_read, or a read ACL on it.",
	},
}

func (t table) newCheck(aspect string) Check {
	return Check{Name: t.Name + ": " + aspect, NeededFor: t.neededFor, IsEssential: t.isEssential}
}

// maxSampleSize is small, because a table with slow ACLs takes tens of milliseconds per row.
const maxSampleSize = 100

// sample is the first rows of a table, and the result of querying the Aggregate API on it.
type sample struct {
	table
	rows     []servicenow.Record
	coverage servicenow.Coverage
	err      error

	wasAggregated bool
	aggregateErr  error
}

// isComplete reports whether s is known to contain every matching row.
func (s sample) isComplete() bool {
	return s.err == nil && s.coverage.HasTotal && s.coverage.Total == len(s.rows)
}

func (c Checker) getSampleSize() int { return min(maxSampleSize, c.Client.PageSize()) }

func (c Checker) readSample(ctx context.Context, t table, query servicenow.Query) sample {
	s := sample{table: t}
	s.rows, s.coverage, s.err = c.Client.ListFirst(ctx, t.Table, query, c.getSampleSize())
	return s
}

const noRowsMessage = "The table has no readable rows. Run the check again when it has rows."

// checkTable returns the checks for the table of s. If the table is unreadable, it returns only the read check.
func (c Checker) checkTable(ctx context.Context, s sample) []Check {
	if s.err != nil {
		return []Check{s.newCheck("read").withError(s.err, cmp.Or(s.grantHint, defaultGrantHint))}
	}
	checks := []Check{s.newCheck("read").markPassed(), s.checkColumns()}
	for _, column := range s.Columns {
		if strings.Contains(column, ".") {
			checks = append(checks, s.checkReferencedColumn(column))
		}
	}
	checks = append(checks, c.checkHiddenRows(s))
	if s.isEssential {
		checks = append(checks, c.checkIDRange(ctx, s))
	}
	if s.timeColumn != "" {
		checks = append(checks, c.checkTimeRange(ctx, s))
	}
	return checks
}

func (s sample) checkColumns() Check {
	check := s.newCheck("columns")
	if len(s.rows) == 0 {
		return check.markUntested(noRowsMessage)
	}
	missing := slices.DeleteFunc(slices.Clone(s.Columns), func(column string) bool {
		lacksColumn := func(row servicenow.Record) bool { return len(row.FindMissingColumns(column)) > 0 }
		return strings.Contains(column, ".") || !slices.ContainsFunc(s.rows, lacksColumn)
	})
	if len(missing) > 0 {
		return check.markFailed(
			fmt.Sprintf("Grant the account read access to %s. If no ACL is the cause, this release "+
				"uses other column names than the provider expects.", strings.Join(missing, ", ")),
		)
	}
	return check.markPassed()
}

// checkReferencedColumn checks a dot-walked column such as user.user_name. Without it, plans show sys_ids.
func (s sample) checkReferencedColumn(column string) Check {
	check := Check{Name: s.Name + ": column " + column, NeededFor: "names in plans, and unmanaged_users"}
	reference, target, _ := strings.Cut(column, ".")
	referencingRows := slices.DeleteFunc(slices.Clone(s.rows),
		func(row servicenow.Record) bool { return row[reference] == "" })
	isReturned := func(row servicenow.Record) bool { return len(row.FindMissingColumns(column)) == 0 }
	switch {
	case slices.ContainsFunc(referencingRows, func(row servicenow.Record) bool { return row[column] != "" }):
		return check.markPassed()
	case len(referencingRows) > 0 && !slices.ContainsFunc(referencingRows, isReturned):
		return check.markFailed(fmt.Sprintf("Grant the account read access to %s of each %s.", target, reference))
	}
	return check.markUntested("No row has a " + reference + " with a name, which this check requires.")
}

// checkHiddenRows checks that no ACL filters the rows of s. It passes only if s is the whole table.
func (c Checker) checkHiddenRows(s sample) Check {
	const fix = "An ACL hides rows of this table. Grant the account read access to all rows."
	check := s.newCheck("hidden rows")
	if s.isPrincipalTable {
		// Every instance has several users and roles, so a single row means that the account can read only its own.
		if len(s.rows) < min(2, c.getSampleSize()) {
			return check.markFailed(fix)
		}
		check.IsEssential = false
	}
	switch {
	case s.coverage.Hidden > 0:
		return check.markFailed(fix)
	case !s.coverage.HasTotal:
		return check.markUntested("Without X-Total-Count, hidden rows cannot be ruled out.")
	case s.coverage.Total == 0:
		return check.markUntested(noRowsMessage)
	case s.isComplete():
		return check.markPassed()
	}
	return check.markUntested(fmt.Sprintf("None of the first %d rows is hidden. Every later read checks its own rows.",
		len(s.rows)))
}

func formatRangeFix(column string) string {
	return "Grant the account the permission query_range on " + column + ". It follows read access, unless an ACL " +
		"overrides it."
}

// checkIDRange selects two rows with a sys_id range that includes only one, and checks that the range is applied.
func (c Checker) checkIDRange(ctx context.Context, s sample) Check {
	check := s.newCheck("query_range on sys_id")
	if len(s.rows) < 2 {
		return check.markUntested("The table has fewer than the two readable rows that this check requires.")
	}
	outside, inside := s.rows[0].ID(), s.rows[1].ID()
	query := servicenow.In("sys_id", outside, inside).And(servicenow.Between("sys_id", inside, inside))
	rows, _, err := c.Client.ListFirst(ctx, s.Table, query, 2)
	switch {
	case err != nil:
		return check.withError(err, formatRangeFix("sys_id"))
	case len(rows) != 1 || rows[0].ID() != inside:
		return check.markFailed(formatRangeFix("sys_id"))
	}
	return check.markPassed()
}
