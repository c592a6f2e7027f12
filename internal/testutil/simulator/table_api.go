package simulator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

func (in *Instance) serveTableAPI(r Request, user Row) Response {
	t := in.tables[r.table]
	switch {
	case r.id == "" && r.Method == http.MethodGet:
		return in.serveList(t, r, user)
	case r.id == "" && r.Method == http.MethodPost:
		return in.serveInsert(t, r, user)
	case r.id == "" || r.Method == http.MethodPost:
		return NewErrorResponse(http.StatusMethodNotAllowed, "Method not Supported", "")
	}
	row := t.byID[r.id]
	if row == nil || in.acl.hidesRow(t.name, row) {
		return NewErrorResponse(
			http.StatusNotFound,
			"No Record found",
			"Record doesn't exist or ACL restricts the record retrieval",
		)
	}
	switch r.Method {
	case http.MethodDelete:
		in.deleteRow(t.name, r.id)
		return Response{Status: http.StatusNoContent, Header: http.Header{}}
	case http.MethodPut, http.MethodPatch:
		next := maps.Clone(row)
		if rejection := in.writeColumns(t, next, r.Body); rejection != "" {
			return NewErrorResponse(http.StatusForbidden, "Operation Failed", rejection)
		}
		if t.name == RulesTable && next["requests"] != row["requests"] {
			in.resetCounts(row.ID())
		}
		in.setUpdateColumns(next, user["user_name"])
		maps.Copy(row, next)
	}
	return newResultResponse(http.StatusOK, in.renderRow(t, row, r))
}

func (in *Instance) serveList(t *table, r Request, user Row) Response {
	rows, rejection := in.queryRows(t, r.Query.Get("sysparm_query"), user)
	if rejection != nil {
		return *rejection
	}
	offset, _ := strconv.Atoi(r.Query.Get("sysparm_offset"))
	limit, _ := strconv.Atoi(r.Query.Get("sysparm_limit"))
	page := rows[min(max(offset, 0), len(rows)):]
	page = page[:min(cmp.Or(max(limit, 0), 10000), len(page))]
	total, isCounted := len(rows), r.Query.Get("sysparm_no_count") != "true"
	if !isCounted {
		total = len(page)
	}
	isPageSlow := in.options.MaxRowsWithinQuota > 0 && len(page) > in.options.MaxRowsWithinQuota
	if isPageSlow || (isCounted && t.name == in.options.SlowCountTable) {
		return newQuotaExceededResponse()
	}
	rendered := []map[string]any{}
	for _, row := range page {
		if !in.acl.hidesRow(t.name, row) {
			rendered = append(rendered, in.renderRow(t, row, r))
		}
	}
	if len(rendered) == 0 && r.version == "v1" {
		return NewErrorResponse(
			http.StatusNotFound,
			"No Record found",
			"Records matching query not found. Check query parameter or offset parameter",
		)
	}
	in.traffic.RowCount += len(rendered)
	response := newResultResponse(http.StatusOK, rendered)
	if !in.options.OmitsTotalCount {
		response.Header.Set("X-Total-Count", strconv.Itoa(total))
	}
	return response
}

// newQuotaExceededResponse returns the truncated JSON of a transaction that exceeded the 60-second quota.
func newQuotaExceededResponse() Response {
	return Response{Status: http.StatusOK, Header: http.Header{}, Body: []byte(`{"result":[`)}
}

func (in *Instance) serveInsert(t *table, r Request, user Row) Response {
	row := Row{"sys_id": newSysID(), "sys_created_by": user["user_name"]}
	in.setUpdateColumns(row, user["user_name"])
	if clientSysID := r.Body.ID(); clientSysID != "" && !in.options.IgnoresClientSysID {
		row["sys_id"] = clientSysID
	}
	if t.name == RulesTable {
		maps.Copy(row, Row{"active": "true", "type": "All", "sys_scope": "global"})
	}
	rejection := formatUniqueKeyMessage(t.name)
	if t.byID[row.ID()] == nil {
		rejection = in.writeColumns(t, row, r.Body)
	}
	if rejection != "" {
		return NewErrorResponse(http.StatusForbidden, "Operation Failed", rejection)
	}
	return newResultResponse(http.StatusCreated, in.renderRow(t, in.addRow(t.name, row), r))
}

// writeColumns copies body into row, silently ignoring invalid columns and values as the Table API does. It returns the
// error message, or "" if the write is accepted.
func (in *Instance) writeColumns(t *table, row, body Row) string {
	for name, value := range body {
		if !t.hasColumn(name) || strings.HasPrefix(name, "sys_") || in.acl.readOnly[column{t.name, name}] {
			continue
		}
		if t.name == RulesTable && name == "type" && !slices.Contains([]string{"All", "Role", "User"}, value) {
			continue
		}
		if runes := []rune(value); name == "name" && len(runes) > in.options.MaxNameLength {
			value = string(runes[:in.options.MaxNameLength])
		}
		row[name] = value
	}
	if t.name == RulesTable {
		if limit, err := strconv.Atoi(body["requests"]); err == nil && limit <= 0 {
			return zeroLimitMessage
		}
		return in.runBusinessRules(row)
	}
	return ""
}

// renderRow returns the fields of row that r requests and that no ACL hides.
func (in *Instance) renderRow(t *table, row Row, r Request) map[string]any {
	fields := t.columns
	if requested := r.Query.Get("sysparm_fields"); requested != "" {
		fields = strings.Split(requested, ",")
	}
	includesLinks := r.Query.Get("sysparm_exclude_reference_link") != "true"
	rendered := make(map[string]any, len(fields))
	for _, field := range fields {
		name, referencedColumn, isDotWalk := strings.Cut(field, ".")
		if !t.hasColumn(name) || in.acl.hidesColumn(t.name, name, row) {
			continue
		}
		target := in.tables[t.references[name]]
		switch {
		case isDotWalk && target != nil:
			referencedRow := target.byID[row[name]]
			hidden := referencedRow != nil && in.acl.hidesRow(target.name, referencedRow)
			if target.hasColumn(referencedColumn) && !hidden && !in.acl.denied[target.name] &&
				!in.acl.hidesColumn(target.name, referencedColumn, referencedRow) {
				rendered[field] = referencedRow[referencedColumn]
			}
		case isDotWalk:
		case includesLinks && target != nil && row[name] != "":
			rendered[field] = Row{
				"link":  in.URL + "/api/now/table/" + target.name + "/" + row[name],
				"value": row[name],
			}
		default:
			rendered[field] = row[name]
		}
	}
	return rendered
}
