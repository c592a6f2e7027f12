// Package simulator implements a fake ServiceNow instance for the tests, the demo and the benchmark. It shares no
// code with the provider, so that it is an independent test oracle.
package simulator

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The tables that the provider uses.
const (
	RulesTable      = "sys_rate_limit_rules"
	CountsTable     = "sys_rate_limit_count"
	ViolationsTable = "sys_rate_limit_violations"
	UsersTable      = "sys_user"
	RolesTable      = "sys_user_role"
	GrantsTable     = "sys_user_has_role"
	TablesTable     = "sys_db_object"
	ViewsTable      = "sys_db_view"
	AnalyticsTable  = "sys_api_stats_requestor"
)

// The credentials that an instance accepts. Every user has the same password. The other
// authentication methods authenticate as ServiceAccount.
const (
	ServiceAccount = "terraform"
	Password       = "simulator-password"
	ClientID       = "simulator-client"
	ClientSecret   = "simulator-client-secret"
	RefreshToken   = "simulator-refresh-token"
	AccessToken    = "simulator-access-token"
	APIKey         = "simulator-api-key"
)

// Options configures an [Instance]. The zero value selects default behaviour and an ephemeral port.
type Options struct {
	Port          int
	Window        time.Duration // the length of a rate limit window
	Latency       time.Duration
	TokenLifetime time.Duration
	Now           func() time.Time
	TLS           *tls.Config
	Quirks
}

// Quirks selects behaviour that varies between instances, or that is unknown for ServiceNow.
type Quirks struct {
	IgnoresClientSysID    bool // glide.rest.table_api.admin_only_sys_fields
	MaxNameLength         int  // 100 by default
	UniqueNames           bool
	UniqueAudiences       bool // rejects duplicate role and user rules, as well as all-users rules
	CaseSensitive         bool
	InvalidQueryIsEmpty   bool // glide.invalid_query.returns_no_rows
	UnreadableFilterIs403 bool
	OmitsTotalCount       bool
	OmitsRateLimitHeaders bool
	SendsRemainingHeader  bool
	RetryAfterIsDate      bool
	VersionsShareRules    bool
	ZeroIsUnlimited       bool
	CountsPerNode         bool // each of two nodes writes its own count row
	GzipsResponses        bool
	DisablesAnalytics     bool
	DisablesPasswordGrant bool // glide.oauth.inbound.ropc.grant_type.disabled

	// MaxRowsWithinQuota is the page size above which a list exceeds the transaction quota, or 0 for no limit.
	MaxRowsWithinQuota int
	// SlowCountTable is a table for which counting the rows exceeds the transaction quota, in either API.
	SlowCountTable string
	// UnreadableAggregateFieldIs400 makes the Aggregate API treat a column that an ACL hides as unknown.
	UnreadableAggregateFieldIs400 bool

	QueryZone                    *time.Location // the time zone of timestamps in queries; UTC by default
	DeniedRangeIs403             bool           // see Instance.DenyRangeQueries
	ExcludesViolationsFromCounts bool
	AllUsersMatchPublic          bool
	AdminMatchesEveryRole        bool
	// AggregatesHiddenRows makes the Aggregate API count rows that an ACL hides, instead of responding with 403.
	AggregatesHiddenRows bool

	Retention              RetentionMode
	DeletesTrafficWithRule bool // deleting a rule cascades to its counts and violations
}

// Instance is a running simulator. It is safe for concurrent use.
type Instance struct {
	// URL is the base URL, which is always on loopback.
	URL string

	options Options
	server  *http.Server
	latency atomic.Int64

	mu                sync.Mutex
	tables            map[string]*table
	acl               acl
	tokens            map[string]token
	routes            []route
	counters          map[counterKey]*counter
	analytics         map[analyticsKey]Row
	faults            []*injectedFault
	delayedWrites     []func()
	inFlightBySession map[string]int // keyed by session ID
	inFlight          int
	purgedAt          time.Time
	traffic           Traffic
}

// New returns an instance that is seeded with users, roles, tables and the built-in rules. It has no listener, so it is
// reachable only through [Instance.RoundTrip].
func New(options Options) (*Instance, error) {
	options.Window = cmp.Or(options.Window, time.Hour)
	options.TokenLifetime = cmp.Or(options.TokenLifetime, 30*time.Minute)
	options.MaxNameLength = cmp.Or(options.MaxNameLength, 100)
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Window < time.Second || options.Window%time.Second != 0 {
		return nil, errors.New("the rate limit window must be a positive integer number of seconds, as Retry-After is")
	}
	in := &Instance{
		URL:               "http://127.0.0.1",
		options:           options,
		tables:            newTables(),
		acl:               newACL(),
		tokens:            map[string]token{},
		counters:          map[counterKey]*counter{},
		inFlightBySession: map[string]int{},
		analytics:         map[analyticsKey]Row{},
	}
	in.seed()
	in.SetLatency(options.Latency)
	in.server = &http.Server{Handler: in, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	return in, nil
}

// Start is like [New], and serves the instance on a loopback port.
func Start(options Options) (*Instance, error) {
	in, err := New(options)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: options.Port})
	if err != nil {
		return nil, fmt.Errorf("starting the simulator: %w", err)
	}
	in.URL = "http://" + listener.Addr().String()
	var serverListener net.Listener = listener
	if options.TLS != nil {
		in.URL, serverListener = "https://"+listener.Addr().String(), tls.NewListener(listener, options.TLS)
	}
	go func() { _ = in.server.Serve(serverListener) }()
	return in, nil
}

// SetLatency sets the delay before each response.
func (in *Instance) SetLatency(latency time.Duration) { in.latency.Store(int64(latency)) }

// Close stops the instance and drops its connections.
func (in *Instance) Close() { _ = in.server.Close() }

// Environment returns the environment variables that configure the provider for this instance.
func (in *Instance) Environment() []string {
	return []string{
		"SERVICENOW_INSTANCE_URL=" + in.URL,
		"SERVICENOW_USERNAME=" + ServiceAccount,
		"SERVICENOW_PASSWORD=" + Password,
	}
}

func (in *Instance) now() time.Time { return in.options.Now().UTC() }

// withLock calls f while holding in.mu.
func (in *Instance) withLock(f func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	f()
}
