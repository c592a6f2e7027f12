package access

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

// recommendedLimit is an hourly limit that only the largest initial applies exceed.
const recommendedLimit = 10_000

const catalogueEndpoint = "GET /now/doc/services"

// checkOwnLimit checks that no rule throttles the account itself. A throttled run waits and continues, so the check is
// essential only if a quota error prevented an essential check in others.
func (c Checker) checkOwnLimit(ctx context.Context, rules sample, others []Check) Check {
	check := Check{Name: "Rate limits on the account itself", NeededFor: "runs that do not wait for quota"}
	fix := fmt.Sprintf("Add a user limit of at least %d for the account on that endpoint.", recommendedLimit)
	if rules.err == nil && !rules.isComplete() {
		rules = c.readSample(ctx, rulesTable, buildProviderRulesQuery())
	}
	lowest, err := c.findLowestOwnLimit(ctx, store.DecodeVisibleRules(rules.rows))
	err = cmp.Or(rules.err, err)
	for _, other := range others {
		if isQuotaError(other.requestErr) {
			err, check.IsEssential = other.requestErr, check.IsEssential || other.IsEssential
		}
	}
	switch {
	case isQuotaError(err):
		return check.markFailed(fmt.Sprintf("%s Some checks could not run: %v.", fix, err))
	case err != nil:
		return check.markUntested(fmt.Sprintf("Unable to read the rules, or the account's user and roles: %v.", err))
	case ratelimit.LimitOf(lowest) < recommendedLimit:
		return check.markFailed(fmt.Sprintf("Rule %q limits the account to %d requests per hour on %s. %s",
			lowest.Name, lowest.Limit, lowest.Endpoint.Canonical, fix))
	case !rules.isComplete():
		return check.markUntested("Not every rule on the endpoints that the provider calls could be read.")
	}
	return check.markPassed()
}

// buildProviderRulesQuery returns a query for a superset of the rules whose endpoint satisfies isUsedByProvider.
func buildProviderRulesQuery() servicenow.Query {
	query := servicenow.In("api_resource", catalogueEndpoint).Or(servicenow.In("table", rulesTable.Name))
	for _, t := range otherTables {
		query = query.Or(servicenow.In("table", t.Name))
	}
	return query
}

func isUsedByProvider(endpoint ratelimit.Endpoint) bool {
	isRead := endpoint.Table == rulesTable.Name ||
		slices.ContainsFunc(otherTables, func(t table) bool { return t.Name == endpoint.Table })
	return (isRead && endpoint.IsCollectionRead()) || endpoint.IsUsedToManageRules() ||
		endpoint.Canonical == catalogueEndpoint
}

// findLowestOwnLimit returns the rule with the account's lowest effective limit on the endpoints that the provider
// calls, or nil if none applies.
func (c Checker) findLowestOwnLimit(ctx context.Context, rules []ratelimit.Rule) (*ratelimit.Rule, error) {
	rules = slices.DeleteFunc(rules, func(rule ratelimit.Rule) bool { return !isUsedByProvider(rule.Endpoint) })
	if len(rules) == 0 {
		return nil, nil
	}
	var (
		user ratelimit.User
		err  error
	)
	if len(ratelimit.NewLimits(rules).Roles()) > 0 {
		user, err = c.Directory.GetCallerWithRoles(ctx)
	} else {
		user.Principal, err = c.Directory.GetCaller(ctx)
	}
	if err != nil {
		return nil, err
	}
	byEndpoint := reconcile.RulesByEndpoint{}
	for _, rule := range rules {
		byEndpoint[rule.Endpoint.Canonical] = append(byEndpoint[rule.Endpoint.Canonical], rule)
	}
	var lowest *ratelimit.Rule
	for _, endpoint := range slices.Sorted(maps.Keys(byEndpoint)) {
		effectiveRule := ratelimit.NewLimits(byEndpoint[endpoint]).EffectiveRule(user)
		if ratelimit.LimitOf(effectiveRule) < ratelimit.LimitOf(lowest) {
			lowest = effectiveRule
		}
	}
	return lowest, nil
}
