package lookup

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// maxConsistentReadAttempts bounds [RetryIfRowsDeleted] on a table whose rows are deleted continuously.
const maxConsistentReadAttempts = 3

// RowsDeletedError reports that rows of Table were deleted during a scan, so that the visited rows are an arbitrary
// subset of those that existed when it started.
type RowsDeletedError struct{ Table string }

func (e *RowsDeletedError) Error() string {
	return fmt.Sprintf("rows of %s were deleted while the table was being read; run Terraform again after the "+
		"instance has finished clearing it", e.Table)
}

// ScanConsistent is like [Source.ScanAll], but returns a [*RowsDeletedError] if rows were deleted before the scan
// reached them. Call it within [RetryIfRowsDeleted].
func (s *Source) ScanConsistent(
	ctx context.Context, table servicenow.Table, query servicenow.Query, maxRows int, visit Visitor,
) error {
	firstID, rowCount := "", 0
	coverage, err := s.ScanVisible(ctx, table, query, maxRows, func(record servicenow.Record) error {
		firstID, rowCount = cmp.Or(firstID, record.ID()), rowCount+1
		return visit(record)
	})
	switch {
	case err != nil:
		return err
	case coverage.Hidden > 0:
		return &HiddenError{Table: table.Name, Subject: "rows"}
	case coverage.Deleted > 0:
		return &RowsDeletedError{Table: table.Name}
	case coverage.HasTotal || rowCount < s.client.TablePageSize(table.Name):
		return nil
	}
	// Without a total, detect a clearing between two pages by the absence of the first row.
	rows, _, err := s.client.ListFirst(ctx, table, servicenow.In("sys_id", firstID), 1)
	if err == nil && len(rows) == 0 {
		return &RowsDeletedError{Table: table.Name}
	}
	return err
}

// RetryIfRowsDeleted calls read again if it returns a [*RowsDeletedError]. Each call must build a new result.
func RetryIfRowsDeleted[V any](read func() (V, error)) (value V, err error) {
	for range maxConsistentReadAttempts {
		if value, err = read(); !errs.Is[*RowsDeletedError](err) {
			break
		}
	}
	return value, err
}
