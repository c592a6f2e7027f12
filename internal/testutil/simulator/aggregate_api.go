package simulator

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func (in *Instance) serveAggregateAPI(r Request, user Row) Response {
	t := in.tables[r.table]
	for _, parameter := range []string{"sysparm_min_fields", "sysparm_max_fields", "sysparm_sum_fields"} {
		if !in.areAggregateFieldsValid(t, r.Query.Get(parameter)) {
			return NewErrorResponse(http.StatusBadRequest, "Invalid "+parameter+" parameter", "")
		}
	}
	if t.name == in.options.SlowCountTable {
		return newQuotaExceededResponse()
	}
	rows, rejection := in.queryRows(t, r.Query.Get("sysparm_query"), user)
	if rejection != nil {
		return *rejection
	}
	if match := in.acl.aggregateHidden[t.name]; match != nil {
		rows = slices.DeleteFunc(slices.Clone(rows), match)
	}
	isHidden := func(row Row) bool { return in.acl.hidesRow(t.name, row) }
	if in.acl.aggregateDenied[t.name] || !in.options.AggregatesHiddenRows && slices.ContainsFunc(rows, isHidden) {
		return NewErrorResponse(http.StatusForbidden, "Insufficient rights to query records", "")
	}
	parseColumns := func(parameter string) []string {
		return slices.DeleteFunc(
			strings.Split(r.Query.Get(parameter), ","),
			func(name string) bool { return !t.hasColumn(name) },
		)
	}
	columns, minColumns, maxColumns := parseColumns(
		"sysparm_group_by",
	), parseColumns(
		"sysparm_min_fields",
	), parseColumns(
		"sysparm_max_fields",
	)
	sumFields := parseColumns("sysparm_sum_fields")
	stats := func(rows []Row) map[string]any {
		statistics := map[string]any{"count": strconv.Itoa(len(rows))}
		if len(minColumns) > 0 {
			statistics["min"] = findExtremes(rows, minColumns, -1)
		}
		if len(maxColumns) > 0 {
			statistics["max"] = findExtremes(rows, maxColumns, +1)
		}
		if len(sumFields) > 0 {
			statistics["sum"] = sumColumns(rows, sumFields)
		}
		return statistics
	}
	if len(columns) == 0 {
		return newResultResponse(http.StatusOK, map[string]any{"stats": stats(rows)})
	}

	grouped := map[string][]Row{}
	values := make([]string, len(columns))
	for _, row := range rows {
		for i, name := range columns {
			values[i] = row[name]
		}
		key := strings.Join(values, "\x00")
		grouped[key] = append(grouped[key], row)
	}
	groups := []map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(grouped)) {
		var fields []Row
		for i, value := range strings.Split(key, "\x00") {
			fields = append(fields, Row{"field": columns[i], "value": value})
		}
		groups = append(groups, map[string]any{"stats": stats(grouped[key]), "groupby_fields": fields})
	}
	return newResultResponse(http.StatusOK, groups)
}

// areAggregateFieldsValid reports whether each name in the comma-separated fields is a column of t.
func (in *Instance) areAggregateFieldsValid(t *table, fields string) bool {
	return fields == "" || !slices.ContainsFunc(strings.Split(fields, ","), func(name string) bool {
		return !t.hasColumn(name) || (in.options.UnreadableAggregateFieldIs400 && in.acl.hidesColumn(t.name, name, nil))
	})
}

// findExtremes returns the minimum of each of columns if direction is -1, and the maximum if it is +1. Like SQL, it
// ignores empty values.
func findExtremes(rows []Row, columns []string, direction int) Row {
	values := Row{}
	for _, name := range columns {
		extreme := ""
		for _, row := range rows {
			if value := row[name]; value != "" && (extreme == "" || strings.Compare(value, extreme) == direction) {
				extreme = value
			}
		}
		values[name] = extreme
	}
	return values
}

func sumColumns(rows []Row, columns []string) Row {
	values := Row{}
	for _, name := range columns {
		sum := 0
		for _, row := range rows {
			value, _ := strconv.Atoi(row[name])
			sum += value
		}
		values[name] = strconv.Itoa(sum)
	}
	return values
}
