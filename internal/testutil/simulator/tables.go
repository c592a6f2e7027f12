package simulator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Row is a record, keyed by column name.
type Row map[string]string

// ID returns the row's sys_id.
func (r Row) ID() string { return r["sys_id"] }

type table struct {
	name       string
	columns    []string
	references map[string]string // the referenced table, by column

	byID     map[string]Row
	rows     []Row
	isSorted bool
}

func newTables() map[string]*table {
	tables := map[string]*table{}
	define := func(name, columns string, references map[string]string) {
		tables[name] = &table{
			name:       name,
			columns:    strings.Fields("sys_id sys_created_on sys_created_by sys_updated_on sys_updated_by " + columns),
			references: references,
			byID:       map[string]Row{},
		}
	}
	define(
		RulesTable,
		"name active api version api_resource table import_set_table rest_api_resource requests type role "+
			"user sys_scope",
		map[string]string{"role": RolesTable, "user": UsersTable, "sys_scope": "sys_scope"},
	)
	define(
		CountsTable,
		"rate_limit_rule user count_start request_count",
		map[string]string{"rate_limit_rule": RulesTable, "user": UsersTable},
	)
	define(
		ViolationsTable,
		"rate_limit_rule user",
		map[string]string{"rate_limit_rule": RulesTable, "user": UsersTable},
	)
	define(UsersTable, "user_name name active", nil)
	define(RolesTable, "name", nil)
	define(GrantsTable, "user role state", map[string]string{"user": UsersTable, "role": RolesTable})
	define(AnalyticsTable, "api_name version method resource requestor count start_period type",
		map[string]string{"requestor": UsersTable})
	define(TablesTable, "name", nil)
	define(ViewsTable, "name", nil)
	define("sys_scope", "scope", nil)
	for _, name := range []string{"incident", "problem", "change_request", "cmdb_ci", "sc_request", "imp_user"} {
		define(name, "short_description", nil)
	}
	return tables
}

func newSysID() string {
	return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) //nolint:gosec // sys_ids need not be unpredictable
}

func (t *table) hasColumn(column string) bool { return slices.Contains(t.columns, column) }

func (t *table) addRow(row Row) {
	t.byID[row.ID()] = row
	t.rows, t.isSorted = append(t.rows, row), false
}

func (t *table) deleteFunc(match func(Row) bool) {
	t.rows = slices.DeleteFunc(t.rows, func(row Row) bool {
		if !match(row) {
			return false
		}
		delete(t.byID, row.ID())
		return true
	})
}

// sortedRows returns the rows sorted by sys_id.
func (t *table) sortedRows() []Row {
	if !t.isSorted {
		slices.SortFunc(t.rows, func(a, b Row) int { return strings.Compare(a.ID(), b.ID()) })
		t.isSorted = true
	}
	return t.rows
}

func (t *table) findRow(column, value string) Row {
	if i := slices.IndexFunc(t.rows, func(row Row) bool { return row[column] == value }); i >= 0 {
		return t.rows[i]
	}
	return nil
}
