package simulator

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"
)

var termPattern = regexp.MustCompile(`(?s)^([a-z_.]+)(>=|<=|!=|=|>|<|IN|STARTSWITH)(.*)$`)

// rangeTermPattern matches the terms that need the permission query_range, and captures their column.
var rangeTermPattern = regexp.MustCompile(`^ORDERBY(?:DESC)?([a-z_]+)$|^(?:OR)?([a-z_]+)(?:>|<|STARTSWITH)`)

type predicate func(Row) bool

type sortKey struct {
	column     string
	descending bool
}

// queryRows returns the rows of t that match the encoded query, before row ACLs apply, or an error response if the
// query is rejected.
func (in *Instance) queryRows(t *table, query string, caller Row) ([]Row, *Response) {
	var alternatives [][][]predicate // an OR of ANDs of ORs of terms
	var order []sortKey
	candidates := t.sortedRows()
	isConjunction := !strings.Contains(query, "^NQ") &&
		!strings.Contains(strings.ReplaceAll(query, "^ORDERBY", ""), "^OR")
	for part := range strings.SplitSeq(query, "^NQ") {
		var groups [][]predicate
		for text := range strings.SplitSeq(part, "^") {
			if in.isRangeDenied(t, text) {
				if in.options.DeniedRangeIs403 {
					rejection := NewErrorResponse(http.StatusForbidden, "Insufficient rights to query records", "")
					return nil, &rejection
				}
				if strings.HasSuffix(text, "BYsys_id") {
					order = append(order, sortKey{column: "sys_id", descending: true}) // the order is unspecified
				}
				continue
			}
			if column, ok := strings.CutPrefix(text, "ORDERBY"); ok {
				column, descending := strings.CutPrefix(column, "DESC")
				order = append(order, sortKey{column, descending})
				continue
			}
			// A binary search on sys_id avoids a full table scan for each page.
			if narrowed, ok := applySysIDBound(candidates, text); ok && isConjunction {
				candidates = narrowed
				continue
			}
			text, alternative := strings.CutPrefix(text, "OR")
			term, unreadable := in.parseTerm(t, text, caller)
			switch {
			case unreadable && in.options.UnreadableFilterIs403:
				rejection := NewErrorResponse(
					http.StatusForbidden,
					"Insufficient rights to query records",
					"Field(s) present in the query do not have permission to be read",
				)
				return nil, &rejection
			case term == nil && text != "" && !unreadable && in.options.InvalidQueryIsEmpty:
				return nil, nil
			case term == nil:
			case alternative && len(groups) > 0:
				groups[len(groups)-1] = append(groups[len(groups)-1], term)
			default:
				groups = append(groups, []predicate{term})
			}
		}
		alternatives = append(alternatives, groups)
	}

	rows := make([]Row, 0, len(candidates))
	for _, row := range candidates {
		isUnmatched := func(group []predicate) bool {
			return !slices.ContainsFunc(group, func(term predicate) bool { return term(row) })
		}
		if slices.ContainsFunc(
			alternatives,
			func(groups [][]predicate) bool { return !slices.ContainsFunc(groups, isUnmatched) },
		) {
			rows = append(rows, row)
		}
	}
	sortRows(rows, order)
	return rows, nil
}

// applySysIDBound returns the subslice of rows, which are sorted by sys_id, that satisfies term. It returns false if
// term is not a bound on sys_id.
func applySysIDBound(rows []Row, term string) ([]Row, bool) {
	firstAfter := func(id string) int { return sort.Search(len(rows), func(i int) bool { return rows[i].ID() > id }) }
	if id, ok := strings.CutPrefix(term, "sys_id<="); ok {
		return rows[:firstAfter(id)], true
	}
	if id, ok := strings.CutPrefix(term, "sys_id>"); ok && !strings.HasPrefix(id, "=") {
		return rows[firstAfter(id):], true
	}
	return nil, false
}

func (in *Instance) isRangeDenied(t *table, text string) bool {
	match := rangeTermPattern.FindStringSubmatch(text)
	return match != nil && in.acl.rangeDenied[column{t.name, match[1] + match[2]}]
}

// convertToUTC converts value from QueryZone to UTC if it is a timestamp. It returns any other value unchanged.
func (in *Instance) convertToUTC(value string) string {
	at, err := time.ParseInLocation(time.DateTime, value, cmp.Or(in.options.QueryZone, time.UTC))
	if err != nil {
		return value
	}
	return at.UTC().Format(time.DateTime)
}

// sortRows sorts rows by order. The input must be sorted by sys_id.
func sortRows(rows []Row, order []sortKey) {
	if len(order) == 0 || order[0] == (sortKey{column: "sys_id"}) {
		return
	}
	// Extracting the keys first avoids two map lookups per comparison.
	type keyed struct {
		key   string
		index int
		row   Row
	}
	for _, sortBy := range slices.Backward(order) {
		keys := make([]keyed, len(rows))
		for i, row := range rows {
			keys[i] = keyed{row[sortBy.column], i, row}
		}
		slices.SortFunc(keys, func(a, b keyed) int {
			if sortBy.descending {
				a.key, b.key = b.key, a.key
			}
			return cmp.Or(strings.Compare(a.key, b.key), a.index-b.index)
		})
		for i, k := range keys {
			rows[i] = k.row
		}
	}
}

// parseTerm returns the predicate for text, or nil if the instance ignores the term. unreadable reports whether an ACL
// hides the term's column.
func (in *Instance) parseTerm(t *table, text string, caller Row) (term predicate, unreadable bool) {
	match := termPattern.FindStringSubmatch(text)
	if match == nil || !t.hasColumn(match[1]) {
		return nil, false
	}
	column, operator, values := match[1], match[2], []string{match[3]}
	if in.acl.hidesColumn(t.name, column, nil) {
		return nil, true
	}
	if operator == "IN" {
		values = strings.Split(match[3], ",")
	}
	fold := strings.ToLower
	if in.options.CaseSensitive {
		fold = func(s string) string { return s }
	}
	valueSet := map[string]bool{}
	for i, value := range values {
		if value == "javascript:gs.getUserID()" {
			value = caller.ID()
		} else if strings.HasPrefix(strings.ToLower(strings.TrimSpace(value)), "javascript:") {
			in.traffic.Scripts = append(in.traffic.Scripts, value)
		}
		values[i] = fold(in.convertToUTC(value))
		valueSet[values[i]] = true
	}
	compare := map[string]func(string) bool{
		"=":          func(v string) bool { return v == values[0] },
		"!=":         func(v string) bool { return v != values[0] },
		">":          func(v string) bool { return v > values[0] },
		">=":         func(v string) bool { return v >= values[0] },
		"<":          func(v string) bool { return v < values[0] },
		"<=":         func(v string) bool { return v <= values[0] },
		"IN":         func(v string) bool { return valueSet[v] },
		"STARTSWITH": func(v string) bool { return strings.HasPrefix(v, values[0]) },
	}[operator]
	return func(row Row) bool { return compare(fold(row[column])) }, false
}
