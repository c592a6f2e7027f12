package simulator

// Request targets that are not tables.
const (
	AggregateAPI = "the Aggregate API"
	CatalogueAPI = "the API catalogue"
)

type column struct{ table, name string }

// acl holds the access restrictions of an instance. They apply to every user.
type acl struct {
	denied        map[string]bool
	hiddenRows    map[string]func(Row) bool
	hiddenColumns map[column]func(Row) bool // nil hides the column in every row
	readOnly      map[column]bool
	rangeDenied   map[column]bool
	// aggregateDenied and aggregateHidden are report_view ACLs, by table. They apply only to the Aggregate API.
	aggregateDenied map[string]bool
	aggregateHidden map[string]func(Row) bool
}

func newACL() acl {
	return acl{
		denied: map[string]bool{}, hiddenRows: map[string]func(Row) bool{},
		hiddenColumns: map[column]func(Row) bool{}, readOnly: map[column]bool{}, rangeDenied: map[column]bool{},
		aggregateDenied: map[string]bool{}, aggregateHidden: map[string]func(Row) bool{},
	}
}

// DenyAccess makes requests to targets, which are tables or APIs, fail with 403.
func (in *Instance) DenyAccess(targets ...string) {
	for _, target := range targets {
		in.withLock(func() { in.acl.denied[target] = true })
	}
}

// HideRows omits the rows of table that satisfy match from responses. X-Total-Count still includes them.
func (in *Instance) HideRows(table string, match func(Row) bool) {
	in.withLock(func() { in.acl.hiddenRows[table] = match })
}

// HideColumn omits the column name from the rows of table that satisfy match, or from all rows if match is nil.
func (in *Instance) HideColumn(table, name string, match func(Row) bool) {
	in.withLock(func() { in.acl.hiddenColumns[column{table, name}] = match })
}

// SetColumnReadOnly makes writes to table silently ignore the column name.
func (in *Instance) SetColumnReadOnly(table, name string) {
	in.withLock(func() { in.acl.readOnly[column{table, name}] = true })
}

// DenyRangeQueries revokes the query_range permission on the column name, so that queries ignore comparisons and
// sorting on it.
func (in *Instance) DenyRangeQueries(table, name string) {
	in.withLock(func() { in.acl.rangeDenied[column{table, name}] = true })
}

// DenyAggregate makes Aggregate API requests for table fail with 403. The Table API is unaffected.
func (in *Instance) DenyAggregate(table string) {
	in.withLock(func() { in.acl.aggregateDenied[table] = true })
}

// HideFromAggregate makes the Aggregate API silently omit the rows of table that satisfy match. The Table API is
// unaffected.
func (in *Instance) HideFromAggregate(table string, match func(Row) bool) {
	in.withLock(func() { in.acl.aggregateHidden[table] = match })
}

// ClearACLs removes every access restriction.
func (in *Instance) ClearACLs() { in.withLock(func() { in.acl = newACL() }) }

func (a acl) hidesRow(table string, row Row) bool {
	match := a.hiddenRows[table]
	return match != nil && match(row)
}

func (a acl) hidesColumn(table, name string, row Row) bool {
	match, restricted := a.hiddenColumns[column{table, name}]
	return restricted && (match == nil || row != nil && match(row))
}
