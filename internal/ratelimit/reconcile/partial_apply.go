package reconcile

import (
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// PartialApply is the effect on one endpoint of a policy's failed applies since its last successful one.
type PartialApply struct {
	// Written holds the rules that were created or updated, or may have been, by [ratelimit.Audience.Key].
	// Audit.UpdatedBy is the account that wrote each.
	Written map[ratelimit.Audience][]ratelimit.Rule
	// Deleted is the set of audience keys whose applied rule was deleted.
	Deleted map[ratelimit.Audience]bool
	// IsAdded means that a failed apply added the endpoint, so the applied limits were never written there.
	IsAdded bool
	// Unmanaged is the unmanaged users of the apply that added the endpoint.
	Unmanaged UnmanagedUsers
}

// HasWritten reports whether actual is the result of a failed apply. The row must show the same account, because
// another user may have made the same edit after the failure.
func (p PartialApply) HasWritten(actual ratelimit.Rule) bool {
	return slices.ContainsFunc(p.Written[actual.Audience.Key()], func(written ratelimit.Rule) bool {
		return written.MatchesStored(actual) && written.Audit.UpdatedBy == actual.Audit.UpdatedBy
	})
}
