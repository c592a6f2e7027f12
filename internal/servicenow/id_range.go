package servicenow

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
)

const (
	maxRanges = 8
	// minPagesPerRange amortizes the overhead of a range, which is up to one additional request.
	minPagesPerRange = 3
	// pageFillFactor reserves capacity for a range that contains more rows than estimated.
	pageFillFactor = 0.97
	// idDigits is the number of leading sys_id characters that are parsed as a number.
	idDigits = 32
)

// idRange is an interval of sys_ids that has not been read yet. An empty bound is unbounded.
type idRange struct {
	afterID, maxID string
	// offset skips pages whose rows were all filtered by ACLs.
	offset int
	isDone bool
}

func (r *idRange) buildQuery() Query {
	var query Query
	if r.maxID != "" {
		query = newTerm("sys_id", "<=", r.maxID)
	}
	if r.afterID != "" {
		query = query.And(newTerm("sys_id", ">", r.afterID))
	}
	return query.And(OrderBy("sys_id"))
}

// advance moves the cursor past p and returns p's records that are within the range. The instance may ignore maxID.
func (r *idRange) advance(p page) []Record {
	isBeyond := func(record Record) bool { return r.maxID != "" && isHex(record.ID()) && record.ID() > r.maxID }
	if end := slices.IndexFunc(p.records, isBeyond); end >= 0 {
		r.isDone = true
		return p.records[:end]
	}
	switch {
	case p.isLast:
		r.isDone = true
	case len(p.records) == 0:
		r.offset += p.limit
	default:
		r.afterID, r.offset = p.records[len(p.records)-1].ID(), 0
	}
	return p.records
}

// scanProgress summarizes the first pages of a scan, to estimate the distribution of the remaining sys_ids.
type scanProgress struct {
	firstID                 string
	rowsRead, rowsRemaining int
}

// split partitions r into ranges with approximately equal row counts, or returns only r if few rows remain. The ranges
// cover all of r, so an inaccurate estimate affects latency but not the result.
func (r idRange) split(progress scanProgress, pageSize, maxConcurrent int) []idRange {
	pages := float64(progress.rowsRemaining) / (pageFillFactor * float64(pageSize))
	ranges := min(maxRanges, float64(maxConcurrent), math.Round(pages/minPagesPerRange))
	if ranges < 2 || !isHex(progress.firstID+r.afterID) {
		return []idRange{r}
	}
	pagesInRange := math.Ceil(pages / ranges)

	// Extrapolate the density of the rows already read, with a 10% margin so that uniform sys_ids are covered.
	start := parseID(r.afterID)
	extent := new(big.Int).Sub(start, parseID(progress.firstID))
	extent.Mul(extent, big.NewInt(int64(progress.rowsRemaining)*11)).
		Div(extent, big.NewInt(int64(progress.rowsRead)*10))
	if maxExtent := new(big.Int).Sub(parseID(strings.Repeat("f", idDigits)), start); maxExtent.Cmp(extent) < 0 {
		extent = maxExtent
	}

	var parts []idRange
	rowsInRange := int64(pagesInRange * pageFillFactor * float64(pageSize))
	for rows := rowsInRange; rows < int64(progress.rowsRemaining); rows += rowsInRange {
		bound := new(big.Int).Mul(extent, big.NewInt(rows))
		bound.Div(bound, big.NewInt(int64(progress.rowsRemaining))).Add(bound, start)
		if maxID := fmt.Sprintf("%0*x", idDigits, bound); maxID > r.afterID {
			parts, r.afterID = append(parts, idRange{afterID: r.afterID, maxID: maxID}), maxID
		}
	}
	return append(parts, r)
}

// parseID returns the numeric value of id, which must be hexadecimal.
func parseID(id string) *big.Int {
	number, _ := new(big.Int).SetString((id + strings.Repeat("0", idDigits))[:idDigits], 16)
	return number
}
