package lookup

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// minRangeValues is the size up to which a list of values is queried with IN and not as a range.
const minRangeValues = 8

// HiddenRowFinder finds the values of one column that occur in a row that an ACL hides. A response's total shows how
// many matching rows are hidden, and bisection shows which values they have. It is safe for concurrent use.
type HiddenRowFinder struct {
	source *Source
	table  servicenow.Table
	column string

	byValue *Cache[bool]
	// byRange is keyed by a range's first and last value, joined with a newline.
	byRange *Cache[rangeResult]
}

// rangeResult is the coverage of a range query, and the values that it returned.
type rangeResult struct {
	servicenow.Coverage
	values map[string]bool
}

// NewHiddenRowFinder returns a HiddenRowFinder for column of table.
func NewHiddenRowFinder(source *Source, table, column string) *HiddenRowFinder {
	f := &HiddenRowFinder{
		source: source, column: column, table: servicenow.Table{Name: table, Columns: []string{"sys_id", column}},
	}
	f.byValue, f.byRange = NewCache(source, f.FindUncached), NewCache(source, f.fetchRanges)
	return f
}

// Find reports which of values have a hidden row. visibleValues is the column's sorted, distinct values in the
// readable rows, and rowCount is the table's total. It first bisects visibleValues with cached range queries. All
// callers share those, so the request count does not grow with the number of calls.
func (f *HiddenRowFinder) Find(
	ctx context.Context, values, visibleValues []string, rowCount int,
) (map[string]bool, error) {
	values = slices.Clone(values)
	_ = bisect(splitAtPrefix(visibleValues), splitAtPrefix, func(part []string) (bool, error) {
		isInPart := func(value string) bool { _, found := slices.BinarySearch(part, value); return found }
		if len(part) <= minRangeValues || !slices.ContainsFunc(values, isInPart) {
			return false, nil
		}
		result, err := f.byRange.GetOne(ctx, part[0]+"\n"+part[len(part)-1])
		// If the range query fails or its bounds are ignored, the values are queried with IN.
		isConclusive := err == nil && result.HasTotal && result.Total < rowCount
		if isConclusive && result.Hidden == 0 {
			// Only the returned values are excluded, which is correct under any collation.
			values = slices.DeleteFunc(values, func(value string) bool { return result.values[value] })
		}
		return isConclusive && result.Hidden > 0, nil
	})
	return f.byValue.Get(ctx, values...)
}

// FindUncached reports which of values have a hidden row, and always queries the instance.
func (f *HiddenRowFinder) FindUncached(ctx context.Context, values []string) (map[string]bool, error) {
	return f.source.findHiddenValues(ctx, Selection{Table: f.table, Column: f.column, Values: values}, false)
}

func (f *HiddenRowFinder) fetchRanges(ctx context.Context, ranges []string) (map[string]rangeResult, error) {
	results := map[string]rangeResult{}
	for _, bounds := range ranges {
		first, last, _ := strings.Cut(bounds, "\n")
		query, values := servicenow.Between(f.column, first, last), map[string]bool{}
		coverage, err := f.source.ScanVisible(ctx, f.table, query, NoRowLimit, func(row servicenow.Record) error {
			values[row[f.column]] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
		results[bounds] = rangeResult{Coverage: coverage, values: values}
	}
	return results, nil
}

// findHiddenValues reports which values of rows have a hidden row. If isUnique is true, each has at most one row.
func (s *Source) findHiddenValues(ctx context.Context, rows Selection, isUnique bool) (map[string]bool, error) {
	hidden := map[string]bool{}
	err := bisect(servicenow.ChunkValues(rows.Values), splitInHalf, func(part []string) (bool, error) {
		coverage, err := s.ScanVisible(ctx, rows.Table, servicenow.In(rows.Column, part...), NoRowLimit, discardRecord)
		if err != nil || coverage.Hidden == 0 {
			return false, err
		}
		if len(part) > 1 && (!isUnique || coverage.Hidden < len(part)) {
			return true, nil
		}
		for _, value := range part {
			hidden[value] = true
		}
		return false, nil
	})
	if err != nil {
		return nil, err
	}
	return hidden, nil
}

func discardRecord(servicenow.Record) error { return nil }

// bisect calls probe with each of parts. If probe returns true, it splits that part and probes the pieces too.
// It stops at the first error.
func bisect(parts [][]string, split func([]string) [][]string, probe func(part []string) (bool, error)) error {
	for ; len(parts) > 0; parts = parts[1:] {
		shouldSplit, err := probe(parts[0])
		if err != nil {
			return err
		}
		if shouldSplit {
			parts = append(parts, split(parts[0])...)
		}
	}
	return nil
}

func splitInHalf(values []string) [][]string {
	return slices.Collect(slices.Chunk(values, (len(values)+1)/2))
}

// splitAtPrefix splits sorted between the neighbours with the shortest common prefix, so that similar values stay
// in one range. Among equal candidates it selects the index nearest to the middle.
func splitAtPrefix(sorted []string) [][]string {
	splitIndex, minPrefixLength := 0, math.MaxInt
	distanceToMiddle := func(i int) int { return max(2*i-len(sorted), len(sorted)-2*i) }
	for i := 1; i < len(sorted); i++ {
		length := 0
		for length < len(sorted[i-1]) && sorted[i-1][length] == sorted[i][length] {
			length++
		}
		if length < minPrefixLength ||
			(length == minPrefixLength && distanceToMiddle(i) < distanceToMiddle(splitIndex)) {
			splitIndex, minPrefixLength = i, length
		}
	}
	return [][]string{sorted[:splitIndex], sorted[splitIndex:]}
}
