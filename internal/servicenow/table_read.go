package servicenow

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// tableAPI selects version 2, because version 1 returns 404 for an empty list.
const tableAPI = "/api/now/v2/table/"

// endCheckPageSize is the number of consecutive ACL-filtered rows that cannot be distinguished from the end of a list
// without X-Total-Count.
const endCheckPageSize = 5000

// Table holds a table's name and the columns to request, which must include sys_id.
type Table struct {
	Name    string
	Columns []string
}

// Coverage reports how many of the rows that match a query were visible to the account.
type Coverage struct {
	// HasTotal is false if the instance sent no valid X-Total-Count, or counting was skipped. The other fields are then
	// undefined.
	HasTotal bool
	// Total is the number of matching rows before ACL filtering.
	Total int
	// Hidden is the number of rows that ACLs filtered from the pages that were read.
	Hidden int
	// Deleted is the number of rows that the first page of a scan counted and that no later page contained. It is 0 if
	// Hidden is not, because the two cannot be distinguished.
	Deleted int
}

// IsComplete reports whether the total row count confirms that no row was filtered.
func (c Coverage) IsComplete() bool { return c.HasTotal && c.Hidden == 0 }

// MissingColumnError reports requested columns that are absent from a response.
type MissingColumnError struct {
	Table   string
	Columns []string
}

func (e *MissingColumnError) Error() string {
	return fmt.Sprintf("the response from %s is missing the column %s, which indicates that an ACL denies this "+
		"account read access to it", e.Table, strings.Join(e.Columns, ", "))
}

// RequireColumns returns a [*MissingColumnError] if any of columns is absent from record.
func (t Table) RequireColumns(record Record, columns ...string) error {
	if missing := record.FindMissingColumns(columns...); len(missing) > 0 {
		return &MissingColumnError{Table: t.Name, Columns: missing}
	}
	return nil
}

func (t Table) buildParameters() url.Values {
	return url.Values{"sysparm_fields": {strings.Join(t.Columns, ",")}, "sysparm_exclude_reference_link": {"true"}}
}

// page is the result of one list request.
type page struct {
	records []Record
	Coverage
	// limit is the sysparm_limit of the attempt that succeeded.
	limit  int
	isLast bool
}

// buildListParameters returns the parameters of a request for up to pageSize rows from offset, restricted by limit.
func (t Table) buildListParameters(query Query, offset, pageSize int, limit readLimit) url.Values {
	parameters := t.buildParameters()
	parameters.Set("sysparm_query", query.text)
	parameters.Set("sysparm_limit", strconv.Itoa(limit.capPageSize(pageSize)))
	parameters.Set("sysparm_suppress_pagination_header", "true")
	if offset > 0 {
		parameters.Set("sysparm_offset", strconv.Itoa(offset))
	}
	if limit.skipsCount {
		parameters.Set("sysparm_no_count", "true")
	}
	return parameters
}

// requestPage requests up to pageSize rows from offset, and retries a timeout with a stricter [readLimit]. It stores
// that limit for later requests only if the retry succeeds, so that an outage does not affect them.
func (c *Client) requestPage(ctx context.Context, table Table, query Query, offset, pageSize int) (page, error) {
	if query.err != nil {
		return page{}, query.err
	}
	var p page
	limit := c.limits.get(table.Name)
	err := c.do(ctx, request{
		method: http.MethodGet, route: tableAPI + table.Name, label: table.Name,
		query: table.buildListParameters(query, offset, pageSize, limit),
		onTimeout: func(timeoutCount int) (url.Values, bool) {
			limit = limit.reduce(pageSize, timeoutCount)
			return table.buildListParameters(query, offset, pageSize, limit), true
		},
		decodeResult: func(result json.RawMessage, header http.Header) error {
			// With sysparm_no_count, the header counts only the rows of this page.
			total, err := strconv.Atoi(header.Get("X-Total-Count"))
			p = page{limit: limit.capPageSize(pageSize)}
			if err == nil && !limit.skipsCount {
				p.HasTotal, p.Total = true, total
			}
			return json.Unmarshal(result, &p.records)
		},
	})
	if err == nil {
		c.limits.restrict(table.Name, limit)
	}
	return p, err
}

// getPage returns up to pageSize rows from offset, with the number of hidden rows and whether the page is the last.
func (c *Client) getPage(ctx context.Context, table Table, query Query, offset, pageSize int) (page, error) {
	p, err := c.requestPage(ctx, table, query, offset, pageSize)
	if err != nil {
		return page{}, err
	}
	// A row without a readable sys_id cannot be identified or used as a cursor, so it is counted as hidden.
	returned := len(p.records)
	p.HasTotal = p.HasTotal && (returned == 0 || p.Total >= offset+returned)
	p.records = slices.DeleteFunc(p.records, func(r Record) bool { return r.ID() == "" })
	if returned > 0 && len(p.records) == 0 {
		return page{}, &MissingColumnError{Table: table.Name, Columns: []string{"sys_id"}}
	}
	// The limit is applied before ACLs, so a partial page is not necessarily the last page.
	if p.HasTotal {
		p.Hidden = max(min(p.limit, p.Total-offset)-len(p.records), 0)
		p.isLast = p.Total <= offset+p.limit
	} else {
		p.isLast = returned == 0
	}
	return p, nil
}

// getPageConfirmingEnd is like getPage, but verifies an empty page without X-Total-Count by requesting endCheckPageSize
// rows, because ACLs can filter every row of a small page.
func (c *Client) getPageConfirmingEnd(ctx context.Context, table Table, query Query, offset, limit int) (page, error) {
	p, err := c.getPage(ctx, table, query, offset, limit)
	if err == nil && p.isLast && !p.HasTotal && p.limit < c.limits.get(table.Name).capPageSize(endCheckPageSize) {
		return c.getPage(ctx, table, query, offset, endCheckPageSize)
	}
	return p, err
}

// PageSize returns the configured number of rows per page.
func (c *Client) PageSize() int { return c.pageSize }

// ListFirst returns up to n rows that match query, from one page. After a timeout, that page may be limited
// to [Client.TablePageSize] rows.
func (c *Client) ListFirst(ctx context.Context, table Table, query Query, n int) ([]Record, Coverage, error) {
	p, err := c.getPage(ctx, table, query, 0, n)
	return p.records, p.Coverage, err
}

// ListNewest returns the n rows that match query with the latest sys_created_on, in descending order. Without the
// query_range permission the order is undefined, so the caller must verify it.
func (c *Client) ListNewest(ctx context.Context, table Table, query Query, n int) ([]Record, Coverage, error) {
	query = query.And(Query{text: "ORDERBYDESCsys_created_on^ORDERBYsys_id"})
	var records []Record
	seen := map[string]bool{} // a concurrent insert shifts rows to the next page
	for offset := 0; ; {
		limit := min(n-len(records), c.pageSize)
		p, err := c.getPageConfirmingEnd(ctx, table, query, offset, limit)
		if err != nil {
			return nil, Coverage{}, err
		}
		for _, record := range p.records {
			if !seen[record.ID()] {
				seen[record.ID()] = true
				records = append(records, record)
			}
		}
		offset += p.limit
		isOffsetExhausted := offset > n+c.pageSize // rows are inserted as fast as they are read
		if p.isLast || p.Hidden > 0 || len(records) >= n || isOffsetExhausted {
			return records[:min(n, len(records))], p.Coverage, nil
		}
	}
}
