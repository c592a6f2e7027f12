package traffic

import (
	"context"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// ResolveHistoricalDemand returns the demand in history that matches the users and the time range of filter. Each
// caller has their effective rule, and their violations in history and on the instance together.
func (r *Reader) ResolveHistoricalDemand(
	ctx context.Context, history *usage.History, filter Filter,
) ([]usage.HistoricalDemand, error) {
	actual, err := r.rules.ListVisibleRulesByEndpoint(ctx, slices.Collect(maps.Keys(history.Demand))...)
	if err != nil {
		return nil, err
	}
	var callers []usage.HistoricalDemand
	now := r.Now()
	for endpoint, user := range history.Demand.All() {
		if !filter.UserIDs.matches(user.User.ID) {
			continue
		}
		if caller := history.SelectDemand(endpoint, user, filter.Since, filter.Until, now); len(caller.Days) > 0 {
			callers = append(callers, caller)
		}
	}
	if err := r.resolveEffectiveRules(ctx, callers, actual); err != nil {
		return nil, err
	}
	return callers, r.mergeLiveViolations(ctx, callers, history, filter)
}

// resolveEffectiveRules sets the RuleID of each of callers. It reads roles only for users whose rule depends on them.
func (r *Reader) resolveEffectiveRules(
	ctx context.Context, callers []usage.HistoricalDemand, actual reconcile.RulesByEndpoint,
) error {
	var (
		needRoles, roles []ratelimit.Principal
		indexes          []int // the index in callers of each element of needRoles
	)
	limits, hasRoleRules := map[string]ratelimit.Limits{}, map[string]bool{}
	for i, caller := range callers {
		endpointLimits, isKnown := limits[caller.Endpoint]
		if !isKnown {
			endpointLimits = ratelimit.NewLimits(actual[caller.Endpoint])
			endpointRoles := endpointLimits.Roles()
			limits[caller.Endpoint], hasRoleRules[caller.Endpoint] = endpointLimits, len(endpointRoles) > 0
			roles = append(roles, endpointRoles...)
		}
		hasOwnRule := endpointLimits.Has(ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: caller.User})
		if hasRoleRules[caller.Endpoint] && !hasOwnRule {
			needRoles, indexes = append(needRoles, caller.User), append(indexes, i)
		}
		callers[i].RuleID = getRuleID(endpointLimits.EffectiveRule(ratelimit.User{Principal: caller.User}))
	}
	slices.SortFunc(roles, ratelimit.ComparePrincipals)
	withRoles, err := r.directory.LoadRoles(ctx, needRoles, slices.Compact(roles))
	for i, user := range withRoles {
		caller := &callers[indexes[i]]
		caller.RuleID = getRuleID(limits[caller.Endpoint].EffectiveRule(user))
	}
	return err
}

// mergeLiveViolations merges the instance's violations into callers. It makes no request unless one has violations.
func (r *Reader) mergeLiveViolations(
	ctx context.Context, callers []usage.HistoricalDemand, history *usage.History, filter Filter,
) error {
	if !slices.ContainsFunc(callers, func(caller usage.HistoricalDemand) bool { return caller.Violations > 0 }) {
		return nil
	}
	rules, _, err := r.rules.ListVisibleRules(ctx)
	if err != nil {
		return err
	}
	filter.RuleIDs = nil // the history is keyed by endpoint, not by rule
	all, err := r.ListViolations(ctx, filter, 0)
	if err != nil {
		return err
	}
	lastDay := all
	if start := history.LastDayStart(); start.After(filter.Since) && len(all.Totals) > 0 {
		if filter.Since, lastDay = start, (Violations{}); !filter.isAfterRange(start) {
			lastDay, err = r.ListViolations(ctx, filter, 0)
		}
	}
	live := usage.Traffic{
		Rules:           ratelimit.RulesByID(rules),
		Counts:          usage.NewHourlyCounts(),
		ViolationTotals: all.Totals,
	}
	live.WithHistory(history).MergeLiveViolations(callers, lastDay.Totals)
	return err
}

func getRuleID(rule *ratelimit.Rule) string {
	if rule == nil {
		return ""
	}
	return rule.ID
}
