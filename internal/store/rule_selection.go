package store

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// Selection is the rules on some endpoints that can apply to some users.
type Selection struct {
	Endpoints []string
	// UserIDs limits the single-user rules to those of these distinct users. If it is nil, all are selected.
	UserIDs []string
}

func (s Selection) includesUser(rule ratelimit.Rule) bool {
	return s.UserIDs == nil || rule.Audience.Kind != ratelimit.SingleUser ||
		slices.Contains(s.UserIDs, rule.Audience.ID)
}

// toUserQuery returns the condition that UserIDs adds to a query of [RulesTable].
func (s Selection) toUserQuery() servicenow.Query {
	if len(s.UserIDs) == 0 {
		return servicenow.Query{}
	}
	return servicenow.In("user", s.UserIDs...).Or(servicenow.In("type", "All", "Role"))
}

// listSelected returns the cached rules of selection on endpoint, without visiting those of other users.
func (c *ruleCache) listSelected(selection Selection, endpoint string) []Stored {
	if selection.UserIDs == nil {
		return c.listByEndpoint(endpoint)
	}
	rules := listByKey(c, c.sharedByEndpoint, endpoint)
	for _, id := range selection.UserIDs {
		user := ratelimit.Audience{Kind: ratelimit.SingleUser, ID: id}
		rules = append(rules, listByKey(c, c.byTarget, target{endpoint: endpoint, audience: user})...)
	}
	return rules
}

// SelectRules returns the rules of selection by endpoint, in a stable order. It fails if an ACL hides any rule on
// one of the endpoints.
func (s *Store) SelectRules(ctx context.Context, selection Selection) (reconcile.RulesByEndpoint, error) {
	hidden, err := s.FindEndpointsWithHiddenRules(ctx, selection.Endpoints...)
	if err != nil {
		return nil, err
	}
	if len(hidden) > 0 {
		return nil, newHiddenRuleError(hidden[0])
	}
	return s.selectVisibleRules(ctx, selection)
}

// SelectRulesUncached is like [Store.SelectRules], and first refreshes the cache for selection.
func (s *Store) SelectRulesUncached(ctx context.Context, selection Selection) (reconcile.RulesByEndpoint, error) {
	if err := s.refreshSelection(ctx, selection); err != nil {
		return nil, err
	}
	return s.SelectRules(ctx, selection)
}

func (s *Store) selectVisibleRules(ctx context.Context, selection Selection) (reconcile.RulesByEndpoint, error) {
	if err := s.loadCache(ctx); err != nil {
		return nil, err
	}
	rules := make(reconcile.RulesByEndpoint, len(selection.Endpoints))
	for _, endpoint := range selection.Endpoints {
		rules[endpoint] = filterVisible(s.cache.listSelected(selection, endpoint))
	}
	return rules, nil
}
