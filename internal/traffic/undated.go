package traffic

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// undatedRows is the set of count and violation rows that were skipped because their date is empty. It is safe for
// concurrent use.
type undatedRows struct {
	mu         sync.Mutex
	idsByTable map[string]IDSet
}

// skip reports whether column is empty in record, a row of table, and adds the row to u if so.
func (u *undatedRows) skip(table servicenow.Table, column string, record servicenow.Record) bool {
	if !record.IsEmpty(column) {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.idsByTable == nil {
		u.idsByTable = map[string]IDSet{CountsTable.Name: {}, ViolationsTable.Name: {}}
	}
	u.idsByTable[table.Name][record.ID()] = true
	return true
}

// ListUndatedRows returns the sorted sys_ids of the rows of table, which is [CountsTable] or [ViolationsTable], that r
// has skipped because their date is empty.
func (r *Reader) ListUndatedRows(table servicenow.Table) []string {
	r.undated.mu.Lock()
	defer r.undated.mu.Unlock()
	return slices.Sorted(maps.Keys(r.undated.idsByTable[table.Name]))
}

// findDatedRow returns the first of records whose column is not empty, and whether there is one.
func findDatedRow(records []servicenow.Record, column string) (servicenow.Record, bool) {
	for _, record := range records {
		if !record.IsEmpty(column) {
			return record, true
		}
	}
	return nil, false
}

// fetchDatedRow returns the first row of table that matches query and has a date in column, and whether there is one.
func (r *Reader) fetchDatedRow(
	ctx context.Context, table servicenow.Table, column string, query servicenow.Query,
) (servicenow.Record, bool, error) {
	// A comparison excludes empty values. It is ignored without query_range, so several rows are read.
	const rowCount = 20
	isDated := servicenow.AtOrAfter(column, time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC))
	records, _, err := r.client.ListFirst(ctx, table, isDated.And(query), rowCount)
	record, found := findDatedRow(records, column)
	return record, found, err
}
