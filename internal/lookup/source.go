// Package lookup provides batching, prefetching, cache expiry and the detection of rows that ACLs hide. It is
// independent of any particular table.
package lookup

import (
	"sync"
	"sync/atomic"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// Source reads from one instance and detects hidden rows. It is safe for concurrent use.
type Source struct {
	client *servicenow.Client
	// uncountableTables is the set of tables on which the Aggregate API has failed.
	uncountableTables sync.Map
	// unverifiedTable is the first table that was read without a total.
	unverifiedTable atomic.Pointer[string]
}

// NewSource returns a Source that reads through client.
func NewSource(client *servicenow.Client) *Source {
	return &Source{client: client}
}

// Client returns the underlying client, for writes and for reads that may omit hidden rows.
func (s *Source) Client() *servicenow.Client { return s.client }
