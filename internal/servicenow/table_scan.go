package servicenow

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// RangeQueryError reports that the instance ignored a comparison or sort on Column.
type RangeQueryError struct{ Table, Column string }

func (e *RangeQueryError) Error() string {
	return fmt.Sprintf("the instance ignored a comparison or sort on the column %s of %s, which indicates that "+
		"the account lacks the permission query_range on it", e.Column, e.Table)
}

// TooManyRowsError reports that a scan was aborted because more than MaxRows rows match.
type TooManyRowsError struct {
	Table   string
	MaxRows int
}

func (e *TooManyRowsError) Error() string {
	return fmt.Sprintf("more than %d rows of %s match", e.MaxRows, e.Table)
}

// Scan calls visit for each readable row that matches query, serially and in unspecified order. It uses keyset
// pagination on sys_id, so concurrent inserts and deletes cannot cause other rows to be skipped or repeated.
func (c *Client) Scan(ctx context.Context, table Table, query Query, visit func(Record) error) (Coverage, error) {
	return c.ScanWithLimit(ctx, table, query, math.MaxInt, visit)
}

// ScanWithLimit is like [Client.Scan], but returns a [*TooManyRowsError] once more than maxRows rows are known to
// match.
func (c *Client) ScanWithLimit(
	ctx context.Context,
	table Table,
	query Query,
	maxRows int,
	visit func(Record) error,
) (Coverage, error) {
	s := &scan{Client: c, table: table, query: query, maxRows: maxRows, visit: visit, nonHexIDs: map[string]bool{}}
	err := s.run(ctx)
	if s.hasHiddenRows {
		// Pages can overlap in hidden rows, so the per-page counts cannot be summed.
		s.coverage.Hidden = max(s.coverage.Total-s.visitedCount, 1)
	} else if err == nil && s.coverage.HasTotal {
		s.coverage.Deleted = max(s.coverage.Total-s.visitedCount, 0)
	}
	return s.coverage, err
}

// scan holds the state of one call to ScanWithLimit.
type scan struct {
	*Client
	table   Table
	query   Query
	maxRows int
	visit   func(Record) error

	mu            sync.Mutex
	coverage      Coverage
	visitedCount  int
	hasHiddenRows bool
	// nonHexIDs deduplicates visited sys_ids that are not hexadecimal, whose range membership cannot be verified.
	nonHexIDs map[string]bool
}

// run reads the first page to obtain the row count, then reads the remaining rows in concurrent sys_id ranges.
func (s *scan) run(ctx context.Context) error {
	var (
		remaining idRange
		firstID   string
	)
	for firstID == "" {
		records, err := s.readPage(ctx, &remaining)
		if err != nil || remaining.isDone {
			return err
		}
		if len(records) > 0 {
			firstID = records[0].ID()
		}
	}
	progress := scanProgress{
		firstID:       firstID,
		rowsRead:      s.visitedCount,
		rowsRemaining: s.coverage.Total - s.visitedCount,
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range remaining.split(progress, s.TablePageSize(s.table.Name), s.maxConcurrent) {
		group.Go(func() (err error) {
			for err == nil && !part.isDone {
				_, err = s.readPage(ctx, &part)
			}
			return err
		})
	}
	return group.Wait()
}

// readPage requests the next page of r, advances r, and visits and returns the page's records.
func (s *scan) readPage(ctx context.Context, r *idRange) ([]Record, error) {
	p, err := s.getPageConfirmingEnd(ctx, s.table, s.query.And(r.buildQuery()), r.offset, s.pageSize)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.afterID == "" {
		s.coverage.HasTotal, s.coverage.Total = p.HasTotal, p.Total
	}
	s.hasHiddenRows = s.hasHiddenRows || p.Hidden > 0
	isOnlyPage := r.afterID == "" && r.offset == 0 && p.isLast
	isInOrder := isOnlyPage || isAscendingFrom(r.afterID, p.records)
	records := r.advance(p)
	switch {
	case max(s.coverage.Total, s.visitedCount+len(records)) > s.maxRows:
		return nil, &TooManyRowsError{Table: s.table.Name, MaxRows: s.maxRows}
	case !isInOrder:
		return nil, &RangeQueryError{Table: s.table.Name, Column: "sys_id"}
	}
	return records, s.visitRecords(records)
}

func (s *scan) visitRecords(records []Record) error {
	for _, record := range records {
		if s.nonHexIDs[record.ID()] {
			continue
		}
		if !isHex(record.ID()) {
			s.nonHexIDs[record.ID()] = true
		}
		s.visitedCount++
		if err := s.visit(record); err != nil {
			return err
		}
	}
	return nil
}

func isHex(id string) bool { return strings.Trim(id, "0123456789abcdef") == "" }

// isAscendingFrom reports whether records are sorted by sys_id and follow cursor. It compares only lowercase
// hexadecimal sys_ids, because the database's collation may order other characters differently.
func isAscendingFrom(cursor string, records []Record) bool {
	previous := ""
	if isHex(cursor) {
		previous = cursor
	}
	for _, record := range records {
		id := record.ID()
		if id == cursor || (isHex(id) && id <= previous) {
			return false
		}
		if isHex(id) {
			previous = id
		}
	}
	return true
}
