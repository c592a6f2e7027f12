package simulator

import (
	"net/url"
	"slices"
)

// Request is one request that the instance received.
type Request struct {
	Method string
	Path   string
	Target string // a table name, AggregateAPI, CatalogueAPI or TokenEndpoint
	Query  url.Values
	Body   Row

	version, api, table, id string
}

// Traffic is the log and statistics of the requests that an instance received.
type Traffic struct {
	Requests           []Request
	RowCount           int // rows in list responses
	ViolationCount     int // requests that a rule rejected with 429
	FailedLoginCount   int
	SessionCount       int
	SharedSessionCount int      // requests that overlapped another on the same session
	MaxInFlight        int      // peak number of concurrent requests
	Scripts            []string // JavaScript in queries, other than gs.getUserID()
}

// Filter returns the requests with method and target. An empty method or target matches any.
func (t Traffic) Filter(method, target string) []Request {
	return slices.DeleteFunc(slices.Clone(t.Requests), func(r Request) bool { return !r.matches(method, target) })
}

func (r Request) matches(method, target string) bool {
	return (method == "" || method == r.Method) && (target == "" || target == r.Target)
}

// DrainTraffic returns the traffic recorded since the previous call, and resets it.
func (in *Instance) DrainTraffic() Traffic {
	in.mu.Lock()
	defer in.mu.Unlock()
	traffic := in.traffic
	in.traffic = Traffic{}
	return traffic
}
