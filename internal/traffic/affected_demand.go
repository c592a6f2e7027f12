package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// snapshotTimeout bounds the time that an apply spends in [Reader.SnapshotAffectedDemand].
const snapshotTimeout = 5 * time.Second

// SnapshotAffectedDemand returns the demand of the users whose rules change updates or deletes. Those writes clear the
// current hour's counts, overwrite the old limit or orphan the counts. Its requests are fail-fast. On error, it also
// returns the partial result.
func (r *Reader) SnapshotAffectedDemand(ctx context.Context, change reconcile.PolicyChange) (usage.Demand, error) {
	var allAffected ratelimit.AffectedUsers
	affected := map[string]ratelimit.AffectedUsers{}
	for _, endpoint := range change.Endpoints() {
		var users ratelimit.AffectedUsers
		for _, write := range change.On(endpoint).Writes {
			if write.Actual != nil {
				users.Add(write.Actual.Audience)
			}
		}
		if !users.IsEmpty() {
			affected[endpoint.Canonical] = users
			allAffected.Merge(users)
		}
	}
	if len(affected) == 0 {
		return nil, nil
	}

	ctx, cancel := context.WithTimeout(throttle.WithFailFast(ctx), snapshotTimeout)
	defer cancel()
	// Drop cached errors from another policy's read, so that readable counts are fetched again.
	r.snapshotsByEndpoint.InvalidateErrors()
	r.snapshotsByUser.InvalidateErrors()
	snapshots, err := r.GetSnapshots(ctx, slices.Collect(maps.Keys(affected)), allAffected)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("reading the traffic timed out after %s", snapshotTimeout)
	}

	erased := usage.Demand{}
	for _, snapshot := range snapshots {
		for endpoint, users := range affected {
			candidates := snapshot.Demand[endpoint]
			if userIDs, areListed := users.UserIDs(); areListed {
				candidates = candidates.Select(userIDs)
			}
			for _, demand := range candidates {
				if users.Includes(demand.User) {
					erased.Put(endpoint, demand)
				}
			}
		}
	}
	return erased, err
}
