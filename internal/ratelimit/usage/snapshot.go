package usage

import (
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// TrafficSnapshot is the result of one complete or filtered read of the instance's counts and violations.
type TrafficSnapshot struct {
	Demand Demand
	// CountedHours maps a rule's sys_id to the hours that have a count under it.
	CountedHours map[string]Periods
	// IsComplete is set if the read was unfiltered and succeeded.
	IsComplete bool
	// UnattributedUsers have traffic under a hidden or deleted rule, whose endpoint is unknown.
	UnattributedUsers []ratelimit.Principal
	// Unattributed is the demand of UnattributedUsers under those rules.
	Unattributed DemandByUser
	// IncludesUnattributed is set if the read was not filtered by rule, which would omit the deleted rules.
	IncludesUnattributed bool
}

// Snapshot returns t aggregated by endpoint.
func (t Traffic) Snapshot() *TrafficSnapshot {
	demand := t.computeDemand(t.getEndpoint)
	snapshot := &TrafficSnapshot{Demand: demand, CountedHours: t.listCountedHours(), Unattributed: demand[""]}
	for _, unattributed := range demand[""] {
		snapshot.UnattributedUsers = append(snapshot.UnattributedUsers, unattributed.User)
	}
	slices.SortFunc(snapshot.UnattributedUsers, ratelimit.ComparePrincipals)
	delete(demand, "")
	return snapshot
}

// OldestCountHour returns the earliest hour that has a count, or the zero time.
func (r *TrafficSnapshot) OldestCountHour() time.Time {
	var counted TimeRange
	for _, hours := range r.CountedHours {
		first := fromUnixSeconds(hours[0].From)
		counted = counted.Union(TimeRange{first, first})
	}
	return counted.First
}
