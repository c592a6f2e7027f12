// Package review computes how a planned change affects users' effective limits, and detects conflicting changes. It
// reads the instance through [InstanceReader], and does not depend on Terraform.
package review

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// InstanceReader provides the instance data that a review needs. Endpoint strings are canonical.
type InstanceReader interface {
	// WithFailFast returns a context in which the other methods fail instead of waiting for a rate limit to reset.
	// Advisory checks use it; the gate does not.
	WithFailFast(ctx context.Context) context.Context
	// IsLoginRejected reports whether err, returned by another method, is an authentication failure.
	IsLoginRejected(err error) bool

	ListVisibleRulesByEndpoint(ctx context.Context, endpoints ...string) (reconcile.RulesByEndpoint, error)
	ListVisibleRulesByName(ctx context.Context, name string) ([]ratelimit.Rule, error)
	ListVisibleDuplicates(ctx context.Context, rule ratelimit.Rule) ([]ratelimit.Rule, error)
	FindEndpointsWithHiddenRules(ctx context.Context, endpoints ...string) ([]string, error)
	// CheckCreatePreconditions returns a permanent error that would prevent creating rule after its row is deleted, or
	// nil.
	CheckCreatePreconditions(ctx context.Context, rule ratelimit.Rule) error

	GetSnapshots(
		ctx context.Context,
		endpoints []string,
		users ratelimit.AffectedUsers,
	) ([]*usage.TrafficSnapshot, error)
	GetUserSnapshots(ctx context.Context, userIDs []string) ([]*usage.TrafficSnapshot, error)
	// GetUnattributedDemand returns the demand under deleted or hidden rules, whose endpoint is unknown.
	GetUnattributedDemand(ctx context.Context) (usage.DemandByUser, error)
	// ListRecentViolations returns the violations of ruleIDs in the current clock hour and the previous one.
	ListRecentViolations(ctx context.Context, ruleIDs []string) ([]usage.ViolationTotal, error)
	GetOldestCountHour(ctx context.Context) (time.Time, error)
	// LoadHistory returns the provider's history, or nil if none is configured. Its Demand covers only endpoints,
	// and has only the peak entry of a user without exclusions.
	LoadHistory(endpoints ...string) (*usage.History, error)
	// Now returns the current time on the instance's clock.
	Now() time.Time

	Find(ctx context.Context, kind ratelimit.AudienceKind, references ...string) []ratelimit.LookupResult
	ResolveConfigKeys(
		ctx context.Context,
		kind ratelimit.AudienceKind,
		principals []ratelimit.Principal,
	) (map[string]string, error)
	// PrefetchOnLargeRead calls prefetch concurrently with GetSnapshots if that finds many callers. finish must be
	// called afterwards.
	PrefetchOnLargeRead(prefetch func()) (finish func())
	// PrefetchGrants caches what LoadRoles needs for roles and many users.
	PrefetchGrants(ctx context.Context, roles []ratelimit.Principal)
	// FindActiveCaller returns the user with userID if a count that GetSnapshots read shows them to be active.
	FindActiveCaller(userID string) (user ratelimit.Principal, found bool)
	LoadRoles(ctx context.Context, users, roles []ratelimit.Principal) ([]ratelimit.User, error)
	GetCaller(ctx context.Context) (ratelimit.Principal, error)
	FindMissingTables(ctx context.Context, names []string) ([]string, error)
	GetAPITitle(ctx context.Context, endpoint ratelimit.Endpoint) (string, error)
}

// Finding is a warning or an error about a plan. Terraform merges warnings with equal summaries, so only findings that
// must be shown separately include their subject in Summary.
type Finding struct {
	Summary string
	// Cause is an optional error, which is printed before Detail.
	Cause  error
	Detail string
	// IsError is true if the finding fails the plan, and false for a warning.
	IsError bool
	// IsOncePerRun is true if no later review in the same run returns the finding again.
	IsOncePerRun bool
}

// Reviewer reviews the changes of one plan. It is safe for concurrent use.
type Reviewer struct {
	instance InstanceReader

	projection        projection
	combined          combinedChanges
	reportedSummaries sync.Map
	deletedNames      sync.Map
	unnamedRuleCount  atomic.Int64

	problemCountsMu sync.Mutex
	problemCounts   map[*audienceProblem]int
}

// New returns a Reviewer for one plan that reads from instance.
func New(instance InstanceReader) *Reviewer {
	return &Reviewer{instance: instance, problemCounts: map[*audienceProblem]int{}}
}

// report collects the findings of one call.
type report struct {
	*Reviewer
	findings []Finding
}

func (r *report) add(findings ...Finding) { r.findings = append(r.findings, findings...) }

// addOnce adds finding unless the Reviewer has already reported a finding with the same summary.
func (r *report) addOnce(finding Finding) {
	if _, isReported := r.reportedSummaries.LoadOrStore(finding.Summary, true); !isReported {
		finding.IsOncePerRun = true
		r.add(finding)
	}
}

// warnIfSkipped reports whether err is non-nil. If so, it warns once per plan that check was skipped.
func (r *report) warnIfSkipped(check string, err error) bool {
	if err != nil {
		r.addOnce(Finding{
			Summary: "Plan review skipped " + check,
			Cause:   err,
			Detail:  "The plan itself is not affected. To disable the review, set plan_review = false.",
		})
	}
	return err != nil
}
