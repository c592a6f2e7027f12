package traffic

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// Record reads all counts and the violations that history lacks, and merges them into it. It returns the users whose
// traffic was skipped because its endpoint is unknown. On error, history is unchanged.
func (r *Reader) Record(
	ctx context.Context, history *usage.History, retention time.Duration,
) ([]ratelimit.Principal, error) {
	// Read the time before the counts, so that no hour that starts after the read is marked as observed.
	if _, _, err := r.rules.ListVisibleRules(ctx); err != nil {
		return nil, err
	}
	now := r.Now()
	query := r.newViolationQuery(Filter{Since: history.Cursor.From}, 0)
	query.cursor, query.splitsByDay = &history.Cursor, true
	traffic, err := r.runQueries(ctx, lookup.NoRowLimit, []Filter{{}}, []*violationQuery{query})
	if err != nil {
		return nil, err
	}
	if later := r.Now(); later.Before(now) { // one of the two responses had a wrong Date header
		now = later
	}
	return history.Record(traffic, now, retention), nil
}

// ResolveExclusions returns configured with the sys_id of each user set. A user that has the same configured name in
// previous keeps that sys_id without a request, so that a rename or deletion does not fail later recordings.
func (r *Reader) ResolveExclusions(
	ctx context.Context, configured, previous usage.Exclusions,
) (usage.Exclusions, error) {
	previousIDs := map[string]string{}
	for _, exclusion := range previous {
		previousIDs[exclusion.User.Name] = exclusion.User.ID
	}
	resolved := slices.Clone(configured)
	var group errgroup.Group // concurrent lookups are batched
	for i := range resolved {
		user := &resolved[i].User
		if user.ID = previousIDs[user.Name]; user.ID != "" {
			continue
		}
		group.Go(func() error {
			found, err := r.ResolveFilterPrincipal(ctx, ratelimit.SingleUser, user.Name)
			if user.ID = found.ID; err != nil {
				return fmt.Errorf("resolving the user of exclusions[%d]: %w", i, err)
			}
			return nil
		})
	}
	return resolved, group.Wait()
}
