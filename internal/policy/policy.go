// Package policy reads, plans, applies, destroys and imports a policy: a resource that owns a set of rate limit
// rules. It has no Terraform types.
package policy

import (
	"cmp"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// Limits is a set of limits on some endpoints: a policy's own, or an override's.
type Limits struct {
	// Endpoints is sorted and has no duplicates.
	Endpoints []ratelimit.Endpoint
	// AllUsers is nil if there is no all-users limit.
	AllUsers *int64
	// Roles and Users are keyed by a name or sys_id, as configured.
	Roles, Users map[string]int64
}

// namedKinds lists the kinds of audience that [Limits] holds in a map.
var namedKinds = []ratelimit.AudienceKind{ratelimit.UsersWithRole, ratelimit.SingleUser}

// byKey returns the map for kind, which is one of [namedKinds].
func (l Limits) byKey(kind ratelimit.AudienceKind) map[string]int64 {
	if kind == ratelimit.UsersWithRole {
		return l.Roles
	}
	return l.Users
}

// Config is a policy's arguments.
type Config struct {
	Limits
	// Overrides are merged over Limits by audience, and a later one wins.
	Overrides []Limits
	// Unmanaged holds entries from [reconcile.ParseUnmanagedEntry].
	Unmanaged []string
	// User is the name or sys_id of a user policy's user, and nil for an endpoint policy. See [NewUserConfig].
	User *string
	// API is the API title for endpoints that do not imply one. It may be empty.
	API string

	// WarnOnly is on_throttle = "warn".
	WarnOnly bool
	// Accepted is accept_throttling.
	Accepted        map[string]int64
	MinEvidenceDays int64

	// HasUnknownValues means that an argument which the gate needs is not known until apply.
	HasUnknownValues bool
	// HasUnknownUsers means that the unknown values may name any user.
	HasUnknownUsers bool
}

// State is everything that is stored for a policy between runs.
type State struct {
	// Config is the configuration of the last successful apply, with any endpoints that a failed apply added.
	Config
	// Drift is the drift that the last refresh found.
	Drift   []reconcile.Drift
	Private Private
	Erased  ErasedDemand
	// EffectiveLimits is the limit of each active rule that the policy owns, as in [reconcile.Policy.EffectiveLimits].
	// It is only an output of Read and Apply.
	EffectiveLimits map[string]int64
	// AdoptedCount is the number of existing rules that all applies have adopted.
	AdoptedCount int64
}

// Change is a transition from State to Config. State is nil for a create, and Config for a destroy.
type Change struct {
	State  *State
	Config *Config
	// PlannedAdoptedCount is [PlanResult.AdoptedCount], or 0 if the plan left that open.
	PlannedAdoptedCount int64
}

// Endpoints returns the planned endpoints or, for a destroy, the applied ones.
func (c Change) Endpoints() []ratelimit.Endpoint {
	if c.Config != nil {
		return c.Config.Endpoints
	}
	return c.State.Endpoints
}

// isImport reports whether c is the first change after an import in the same run.
func (c Change) isImport() bool { return c.Config != nil && c.prior().Private.IsImported }

// prior returns State, or an empty state for a create.
func (c Change) prior() *State { return cmp.Or(c.State, &State{}) }

// planned returns Config, or an empty configuration for a destroy.
func (c Change) planned() *Config { return cmp.Or(c.Config, &Config{}) }
