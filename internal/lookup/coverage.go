package lookup

import (
	"context"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// UnverifiedTable returns the first table that was read without a total, so that hidden rows may be undetected.
// It returns "" if there is none.
func (s *Source) UnverifiedTable() string {
	if table := s.unverifiedTable.Load(); table != nil {
		return *table
	}
	return ""
}

// RecordUnverifiedRead records that table was read without a total.
func (s *Source) RecordUnverifiedRead(table string) { s.unverifiedTable.CompareAndSwap(nil, &table) }

// computeCoverageByAggregate returns the coverage of a scan that returned visited rows and no X-Total-Count. A higher
// count from the Aggregate API reveals hidden rows. That API has its own ACLs, so neither an equal count nor a 403
// proves anything, and the read is always recorded as unverified.
func (s *Source) computeCoverageByAggregate(
	ctx context.Context, table servicenow.Table, query servicenow.Query, visited int,
) (servicenow.Coverage, error) {
	s.RecordUnverifiedRead(table.Name)
	total, err := s.countIfAvailable(ctx, table.Name, query)
	if err != nil || total <= visited {
		return servicenow.Coverage{Total: visited}, err
	}

	// The additional rows may have been inserted since the scan. Only hidden rows are also missing from a scan between
	// two counts.
	visible, ids := 0, servicenow.Table{Name: table.Name, Columns: []string{"sys_id"}}
	if _, err := s.client.Scan(ctx, ids, query, func(servicenow.Record) error { visible++; return nil }); err != nil {
		return servicenow.Coverage{}, err
	}
	secondTotal, err := s.client.CountRows(ctx, table.Name, query)
	hidden := max(min(total, secondTotal)-visible, 0)
	return servicenow.Coverage{HasTotal: hidden > 0, Total: visited + hidden, Hidden: hidden}, err
}

// countIfAvailable returns the Aggregate API's count for query, or 0 if that API denies access to table or fails on it,
// as it does when the count times out. Such a table is not counted again. A 429 is retried.
func (s *Source) countIfAvailable(ctx context.Context, table string, query servicenow.Query) (int, error) {
	if _, isUncountable := s.uncountableTables.Load(table); isUncountable {
		return 0, nil
	}
	count, err := s.client.CountRows(throttle.WithFailFast(ctx), table, query)
	if errs.Is[*servicenow.QuotaError](err) {
		count, err = s.client.CountRows(ctx, table, query)
	}
	if err == nil || ctx.Err() != nil || errs.Is[*servicenow.QuotaError](err) {
		return count, err
	}
	s.uncountableTables.Store(table, true)
	return 0, nil
}
