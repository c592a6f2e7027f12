package lookup

import (
	"context"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// NoRowLimit is the maxRows value for an unbounded scan.
const NoRowLimit = math.MaxInt

// maxConcurrentChunks leaves part of the client's concurrency limit for other requests.
const maxConcurrentChunks = 5

// Visitor is called with each row of a scan. Calls are never concurrent.
type Visitor = func(servicenow.Record) error

// ScanVisible calls visit with each readable row of table that matches query, and returns the scan's coverage. If more
// than maxRows rows match, it returns a [*servicenow.TooManyRowsError].
func (s *Source) ScanVisible(
	ctx context.Context, table servicenow.Table, query servicenow.Query, maxRows int, visit Visitor,
) (servicenow.Coverage, error) {
	visited := 0
	coverage, err := s.client.ScanWithLimit(ctx, table, query, maxRows, func(record servicenow.Record) error {
		visited++
		return visit(record)
	})
	if err != nil || coverage.HasTotal {
		return coverage, err
	}
	return s.computeCoverageByAggregate(ctx, table, query, visited)
}

// ScanAll is like [Source.ScanVisible], but returns a [*HiddenError] if an ACL hides a matching row.
func (s *Source) ScanAll(
	ctx context.Context, table servicenow.Table, query servicenow.Query, maxRows int, visit Visitor,
) error {
	coverage, err := s.ScanVisible(ctx, table, query, maxRows, visit)
	if err == nil && coverage.Hidden > 0 {
		return &HiddenError{Table: table.Name, Subject: "rows"}
	}
	return err
}

// Selection is the rows of Table whose Column equals one of Values.
type Selection struct {
	Table  servicenow.Table
	Column string
	Values []string
}

// scanVisibleIn calls visit with each readable row of the selection, in as few requests as the URL length allows. It
// returns the values of every request that matched a hidden row.
func (s *Source) scanVisibleIn(
	ctx context.Context,
	rows Selection,
	visit Visitor,
) (possiblyHidden []string, err error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentChunks)
	for _, chunk := range servicenow.ChunkValues(rows.Values) {
		selected := make(map[string]bool, len(chunk))
		for _, value := range chunk {
			selected[ratelimit.NormalizeName(value)] = true
		}
		visitIfSelected := func(record servicenow.Record) error {
			if value, readable := record[rows.Column]; readable && !selected[ratelimit.NormalizeName(value)] {
				return nil // the instance ignored the filter
			}
			mu.Lock()
			defer mu.Unlock()
			return visit(record)
		}
		group.Go(func() error {
			query := servicenow.In(rows.Column, chunk...)
			coverage, err := s.ScanVisible(ctx, rows.Table, query, NoRowLimit, visitIfSelected)
			mu.Lock()
			defer mu.Unlock()
			if coverage.Hidden > 0 {
				possiblyHidden = append(possiblyHidden, chunk...)
			}
			return err
		})
	}
	err = group.Wait()
	return possiblyHidden, err
}

// ScanAllIn is like [Source.ScanAll] for the rows of a selection.
func (s *Source) ScanAllIn(ctx context.Context, rows Selection, visit Visitor) error {
	possiblyHidden, err := s.scanVisibleIn(ctx, rows, visit)
	if err == nil && len(possiblyHidden) > 0 {
		return &HiddenError{Table: rows.Table.Name, Subject: "rows"}
	}
	return err
}

// ScanByKey calls visit with each readable row of a selection on a key column. It reports which keys have no readable
// row because an ACL hides it.
func (s *Source) ScanByKey(ctx context.Context, rows Selection, visit Visitor) (hidden map[string]bool, err error) {
	found := map[string]bool{}
	possiblyHidden, err := s.scanVisibleIn(ctx, rows, func(record servicenow.Record) error {
		found[ratelimit.NormalizeName(record[rows.Column])] = true
		return visit(record)
	})
	if err != nil {
		return nil, err
	}
	rows.Values = slices.DeleteFunc(
		possiblyHidden,
		func(key string) bool { return found[ratelimit.NormalizeName(key)] },
	)
	return s.findHiddenValues(ctx, rows, true)
}
