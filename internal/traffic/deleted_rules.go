package traffic

import (
	"context"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// GetUnattributedDemand returns the demand under the deleted or hidden rules that still have counts, unless the
// history has their endpoints. It takes one request if there are none. The result is cached and must not be modified.
func (r *Reader) GetUnattributedDemand(ctx context.Context) (usage.DemandByUser, error) {
	return r.unattributedDemand.Get(ctx)
}

func (r *Reader) fetchUnattributedDemand(ctx context.Context) (usage.DemandByUser, error) {
	filters, err := r.buildUnlistedRuleFilters(ctx)
	if lookup.IsUnreadable(err) || errs.Is[*servicenow.TooManyGroupsError](err) || throttle.IsServerTimeout(err) {
		r.logFallback(ctx, err)
		filters, err = []Filter{{}}, nil // the Aggregate API has separate ACLs, so a scan can still succeed
	}
	if err != nil || len(filters) == 0 {
		return nil, err
	}
	snapshot, err := r.readSnapshot(ctx, MaxListedCounts, filters...)
	return snapshot.Unattributed, err
}

// buildUnlistedRuleFilters returns filters for the rules that have counts and are not among the visible rules.
func (r *Reader) buildUnlistedRuleFilters(ctx context.Context) ([]Filter, error) {
	rules, _, err := r.rules.ListVisibleRules(ctx)
	if err != nil {
		return nil, err
	}
	groups, err := r.client.CountByGroup(ctx, CountsTable.Name, servicenow.Query{}, "count_start", "rate_limit_rule")
	if err != nil {
		return nil, err
	}
	var unlistedIDs []string
	visible := ratelimit.RulesByID(rules)
	for _, group := range groups {
		if err := CountsTable.RequireColumns(group.Values, "rate_limit_rule"); err != nil {
			return nil, err
		}
		id := group.Values["rate_limit_rule"]
		if id == "" { // the instance cleared the reference, and a filter cannot select an empty one
			return []Filter{{}}, nil
		}
		if _, isVisible := visible[id]; !isVisible {
			unlistedIDs = append(unlistedIDs, id)
		}
	}
	var filters []Filter
	for _, chunk := range servicenow.ChunkValues(unlistedIDs) {
		filters = append(filters, Filter{RuleIDs: NewIDSet(chunk...)})
	}
	return filters, nil
}
