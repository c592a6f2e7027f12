package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// recentActivityWindow is how long a count or violation shows that a user who cannot be found still exists. Under
// domain separation, a user in another domain is indistinguishable from a deleted one.
const recentActivityWindow = 24 * time.Hour

// maxConfirmedUsers is the number of throttled users whose lookup finds them active before the lookups stop. More
// lookups would change only the reported count, at one request for about every 20 users.
const maxConfirmedUsers = 500

// separateInactive moves from a.throttled to a.inactive the users who cannot make requests: those who are inactive,
// and those who cannot be found and have no recent traffic. A user whose lookup fails stays throttled,
// and so do those that follow the first maxConfirmedUsers active users. It also updates the names of the users whom it
// finds.
func (a *impactAnalysis) separateInactive(ctx context.Context, instance InstanceReader, sources evidence) {
	isInactive := map[string]bool{} // keyed by user sys_id
	currentNames := map[string]string{}
	remaining, activeCount := a.throttled, 0
	for len(remaining) > 0 && activeCount < maxConfirmedUsers {
		var ids []string
		for ; len(remaining) > 0 && len(ids) < maxConfirmedUsers; remaining = remaining[1:] {
			user := remaining[0].peak.User
			if caller, isActive := instance.FindActiveCaller(user.ID); isActive {
				currentNames[user.ID] = caller.Name
			} else if _, isSeen := isInactive[user.ID]; !isSeen && !user.IsGuest() { // anonymous requests need no login
				ids, isInactive[user.ID] = append(ids, user.ID), false
			}
		}
		inactiveIDs := sources.findInactiveUsers(ctx, instance, ids, currentNames)
		for _, id := range inactiveIDs {
			isInactive[id] = true
		}
		activeCount += len(ids) - len(inactiveIDs)
	}

	// A name in the history or in the erased demand may be out of date, and acceptances are matched by name.
	for i := range a.throttled {
		user := &a.throttled[i].peak.User
		user.Name = cmp.Or(currentNames[user.ID], user.Name)
	}
	a.throttled = slices.DeleteFunc(a.throttled, func(impact userImpact) bool {
		if isInactive[impact.peak.User.ID] {
			a.inactive = append(a.inactive, impact)
		}
		return isInactive[impact.peak.User.ID]
	})
}

// findInactiveUsers returns those of userIDs who are inactive, or who cannot be found and have no recent traffic.
// It adds the name of each user whom it finds to names, by sys_id.
func (e evidence) findInactiveUsers(
	ctx context.Context, instance InstanceReader, userIDs []string, names map[string]string,
) []string {
	if len(userIDs) == 0 {
		return nil
	}
	var inactiveIDs, notFoundIDs []string
	slices.Sort(userIDs)
	for i, result := range instance.Find(ctx, ratelimit.SingleUser, userIDs...) {
		names[userIDs[i]] = result.Name
		if result.Err == nil && result.Inactive {
			inactiveIDs = append(inactiveIDs, userIDs[i])
		} else if ratelimit.IsNotFound(result.Err) {
			notFoundIDs = append(notFoundIDs, userIDs[i])
		}
	}
	return append(inactiveIDs, e.findIdleUsers(ctx, instance, notFoundIDs)...)
}

// findIdleUsers returns those of userIDs who have no count or violation within recentActivityWindow, on any endpoint.
// It returns nil if their traffic cannot be read.
func (e evidence) findIdleUsers(ctx context.Context, instance InstanceReader, userIDs []string) []string {
	if len(userIDs) == 0 {
		return nil
	}
	since := instance.Now().Add(-recentActivityWindow)
	isActive := map[string]bool{} // keyed by user sys_id
	addActive := func(source usage.Demand) {
		for _, users := range source {
			for _, id := range userIDs {
				if users[id].ActiveHours().Last.Add(time.Hour).After(since) {
					isActive[id] = true
				}
			}
		}
	}
	removeActive := func(snapshots []*usage.TrafficSnapshot) {
		for _, snapshot := range snapshots {
			addActive(snapshot.Demand)
			addActive(usage.Demand{"": snapshot.Unattributed})
		}
		userIDs = slices.DeleteFunc(userIDs, func(id string) bool { return isActive[id] })
	}
	addActive(e.history.Demand)
	addActive(e.erased)
	removeActive(e.snapshots)

	// The evidence may cover only the changed endpoints. The empty ID is not one user, so other endpoints do not apply.
	if known := slices.DeleteFunc(slices.Clone(userIDs), func(id string) bool { return id == "" }); len(known) > 0 {
		snapshots, err := instance.GetUserSnapshots(ctx, known)
		if err != nil {
			return nil
		}
		removeActive(snapshots)
	}
	return userIDs
}

// newInactiveUserWarnings returns a warning that lists inactive, or nil if it is empty.
func newInactiveUserWarnings(subject string, inactive []userImpact) []Finding {
	if len(inactive) == 0 {
		return nil
	}
	return []Finding{{
		Summary: fmt.Sprintf(
			"%s reduces the limit of %s", subject, textfmt.Pluralize(countUsers(inactive), "inactive or deleted user"),
		),
		Detail: JoinParagraphs(
			"These users are inactive, or cannot be found and have no traffic in the last 24 hours, so they do not "+
				"count as throttled. If one is reactivated, the new limit is below their recorded peak:",
			textfmt.FormatList(inactive, maxListedRules, formatPeakAndLimit),
		),
	}}
}
