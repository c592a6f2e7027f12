package simulator

import (
	"cmp"
	"maps"
	"strconv"
	"time"
)

// AddRow inserts a copy of row into table, bypassing business rules, and returns its sys_id.
func (in *Instance) AddRow(table string, row Row) string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.addRow(table, maps.Clone(row)).ID()
}

func (in *Instance) addRow(table string, row Row) Row {
	row["sys_id"] = cmp.Or(row.ID(), newSysID())
	if row["sys_created_on"] == "" {
		row["sys_created_on"] = in.now().Format(time.DateTime)
	}
	in.tables[table].addRow(row)
	return row
}

// AddRule inserts a rule as the user admin and returns its sys_id. Omitted columns default to an active all-users rule
// of 100 requests on GET /now/v2/table/incident. It panics if a business rule rejects the row.
func (in *Instance) AddRule(columns Row) string {
	row := Row{
		"sys_id":         newSysID(),
		"active":         "true",
		"type":           "All",
		"requests":       "100",
		"sys_scope":      "global",
		"sys_created_by": "admin",
		"api":            "Table API",
		"version":        "v2",
		"api_resource":   "GET /now/v2/table/{tableName}",
	}
	if columns["api_resource"] == "" {
		row["table"] = "incident"
	}
	maps.Copy(row, columns)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.setUpdateColumns(row, row["sys_created_by"])
	if rejection := in.runBusinessRules(row); rejection != "" {
		panic("simulator: " + rejection)
	}
	return in.addRow(RulesTable, row).ID()
}

// AddUser inserts an active user with roles and returns the user's sys_id. It creates any role that does not exist.
func (in *Instance) AddUser(name string, roles ...string) string {
	in.mu.Lock()
	defer in.mu.Unlock()
	user := in.addRow(UsersTable, Row{"user_name": name, "name": "Display name of " + name, "active": "true"})
	for _, name := range roles {
		role := in.tables[RolesTable].findRow("name", name)
		if role == nil {
			role = in.addRow(RolesTable, Row{"name": name})
		}
		in.addRow(GrantsTable, Row{"user": user.ID(), "role": role.ID(), "state": "active"})
	}
	return user.ID()
}

// AddCount inserts a count row of requests for userID under ruleID, in the window that starts at hour.
func (in *Instance) AddCount(ruleID, userID string, hour time.Time, requests int) {
	in.AddRow(
		CountsTable,
		Row{
			"rate_limit_rule": ruleID,
			"user":            userID,
			"count_start":     hour.UTC().Format(time.DateTime),
			"request_count":   strconv.Itoa(requests),
		},
	)
}

// AddViolation inserts a violation row for userID under ruleID, with the timestamp at.
func (in *Instance) AddViolation(ruleID, userID string, at time.Time) {
	in.AddRow(
		ViolationsTable,
		Row{"rate_limit_rule": ruleID, "user": userID, "sys_created_on": at.UTC().Format(time.DateTime)},
	)
}

// UpdateRow sets columns on the row id of table as the user admin, bypassing business rules.
func (in *Instance) UpdateRow(table, id string, columns Row) {
	in.mu.Lock()
	defer in.mu.Unlock()
	row := in.tables[table].byID[id]
	in.setUpdateColumns(row, "admin")
	maps.Copy(row, columns)
}

// SetRuleLimit sets the limit of the rule id as the user admin. Like a save in the form, a change resets the rule's
// counts and violations for the current window.
func (in *Instance) SetRuleLimit(id string, limit int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	rule, requests := in.tables[RulesTable].byID[id], strconv.FormatInt(limit, 10)
	if rule["requests"] != requests {
		in.resetCounts(id)
	}
	rule["requests"] = requests
	in.setUpdateColumns(rule, "admin")
}

func (in *Instance) setUpdateColumns(row Row, user string) {
	row["sys_updated_by"], row["sys_updated_on"] = user, in.now().Format(time.DateTime)
}

// DeleteRow deletes the row id from table.
func (in *Instance) DeleteRow(table, id string) {
	in.withLock(func() { in.deleteRow(table, id) })
}

// ListRows returns copies of the rows of table that match every column in where, sorted by sys_id.
func (in *Instance) ListRows(table string, where Row) []Row {
	in.mu.Lock()
	defer in.mu.Unlock()
	var rows []Row
	for _, row := range in.tables[table].sortedRows() {
		matches := true
		for column, value := range where {
			matches = matches && row[column] == value
		}
		if matches {
			rows = append(rows, maps.Clone(row))
		}
	}
	return rows
}

// ListManagedRules returns the rules that [ServiceAccount] created, sorted by sys_id.
func (in *Instance) ListManagedRules() []Row {
	return in.ListRows(RulesTable, Row{"sys_created_by": ServiceAccount})
}

// FindID returns the sys_id of the user, role or rule with the given name, or "" if there is none.
func (in *Instance) FindID(table, name string) string {
	column := "name"
	if table == UsersTable {
		column = "user_name"
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.tables[table].findRow(column, name).ID()
}

// SimulateClone assigns a new sys_id to every rule, as cloning another instance over this one does.
func (in *Instance) SimulateClone() {
	in.mu.Lock()
	defer in.mu.Unlock()
	rules := in.tables[RulesTable]
	rows := rules.rows
	rules.rows, rules.byID = nil, map[string]Row{}
	for _, row := range rows {
		row["sys_id"] = newSysID()
		rules.addRow(row)
	}
}
