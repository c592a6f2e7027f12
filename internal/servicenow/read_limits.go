package servicenow

import (
	"maps"
	"slices"
	"sync"
)

const (
	// pageSizeDivisor is the factor by which a timeout reduces the page size. Each timeout can cost a minute.
	pageSizeDivisor = 5
	// minReducedPageSize is small enough that a timeout at this size is not caused by the rows in the page.
	minReducedPageSize = 40
	// persistentTimeoutCount is the number of timeouts after which a request is considered too slow for the instance.
	persistentTimeoutCount = 3
)

// readLimit restricts the list requests for one table, so that they complete within the transaction quota.
type readLimit struct {
	maxPageSize int // 0 if unrestricted
	skipsCount  bool
}

// capPageSize returns pageSize, reduced to the limit's maximum.
func (l readLimit) capPageSize(pageSize int) int {
	if l.maxPageSize > 0 {
		return min(pageSize, l.maxPageSize)
	}
	return pageSize
}

// reduce returns the limit for the retry of a request for pageSize rows that has timed out timeoutCount times. It
// reduces the page size first, because without the count, rows that an ACL filters cannot be detected.
func (l readLimit) reduce(pageSize, timeoutCount int) readLimit {
	pageSize = l.capPageSize(pageSize)
	switch {
	case pageSize > minReducedPageSize:
		l.maxPageSize = max(pageSize/pageSizeDivisor, minReducedPageSize)
	case !l.skipsCount && timeoutCount >= persistentTimeoutCount:
		return readLimit{skipsCount: true} // the page size was not the cause
	}
	return l
}

// readLimits holds the limit with which each table's requests have succeeded after a timeout.
type readLimits struct {
	mu      sync.Mutex
	byTable map[string]readLimit
}

func (r *readLimits) get(table string) readLimit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byTable[table]
}

// restrict merges limit into the limit of table, keeping the stricter value of each field.
func (r *readLimits) restrict(table string, limit readLimit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	current := r.byTable[table]
	if limit.maxPageSize > 0 {
		current.maxPageSize = current.capPageSize(limit.maxPageSize)
	}
	current.skipsCount = current.skipsCount || limit.skipsCount
	r.byTable[table] = current
}

// TablePageSize returns the number of rows requested per page of table. It is below [Client.PageSize] after a timeout.
func (c *Client) TablePageSize(table string) int { return c.limits.get(table).capPageSize(c.pageSize) }

// UncountedTables returns the sorted names of the tables that are read with sysparm_no_count because counting their
// rows timed out.
func (c *Client) UncountedTables() []string {
	c.limits.mu.Lock()
	defer c.limits.mu.Unlock()
	tables := slices.Sorted(maps.Keys(c.limits.byTable))
	return slices.DeleteFunc(tables, func(table string) bool { return !c.limits.byTable[table].skipsCount })
}
