package store

import (
	"context"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// Methods with "Visible" in their name omit rules that an ACL hides, wholly or partly. The others return an error if
// such a rule could belong to their result.

// maxIDBytes exceeds the length of any sys_id, and bounds the request URL.
const maxIDBytes = 255

// ListVisibleRules returns the fully readable rules, sorted, and the number of other rules.
func (s *Store) ListVisibleRules(ctx context.Context) (rules []ratelimit.Rule, hidden int, err error) {
	coverage, err := s.coverage.Get(ctx)
	if err != nil {
		return nil, 0, err
	}
	cached := s.cache.listAll()
	if len(cached) == 0 && coverage.Hidden > 0 {
		return nil, 0, &lookup.HiddenError{Table: RulesTable.Name, Subject: "every rule"}
	}
	rules = filterVisible(cached)
	return rules, coverage.Hidden + len(cached) - len(rules), nil
}

// ListVisibleRulesByEndpoint returns the sorted rules on each of endpoints.
func (s *Store) ListVisibleRulesByEndpoint(
	ctx context.Context,
	endpoints ...string,
) (reconcile.RulesByEndpoint, error) {
	return s.selectVisibleRules(ctx, Selection{Endpoints: endpoints})
}

// ListVisibleRulesByName returns the rules whose name equals name, sorted by sys_id.
func (s *Store) ListVisibleRulesByName(ctx context.Context, name string) ([]ratelimit.Rule, error) {
	err := s.loadCache(ctx)
	return filterVisible(s.cache.listByName(name)), err
}

// ListVisibleDuplicates returns the other rules with the endpoint and audience of rule, sorted.
func (s *Store) ListVisibleDuplicates(ctx context.Context, rule ratelimit.Rule) ([]ratelimit.Rule, error) {
	err := s.loadCache(ctx)
	return slices.DeleteFunc(filterVisible(s.cache.listByTarget(rule)), rule.IsSame), err
}

// ListRulesByEndpoint returns the rules on each of endpoints, in a stable order. It fails if an ACL hides one.
func (s *Store) ListRulesByEndpoint(ctx context.Context, endpoints ...string) (reconcile.RulesByEndpoint, error) {
	return s.SelectRules(ctx, Selection{Endpoints: endpoints})
}

// GetRuleByID returns the rule with sys_id id. It returns a [*ratelimit.NotFoundError] only after a complete response.
func (s *Store) GetRuleByID(ctx context.Context, id string) (Stored, error) {
	coverage, err := s.coverage.Get(ctx)
	if err != nil {
		return Stored{}, err
	}
	if rule, cached := s.cache.get(id); cached {
		return rule, rule.Err
	}
	if coverage.IsComplete() || len(id) > maxIDBytes || servicenow.CheckValue(id) != nil {
		return Stored{}, &ratelimit.NotFoundError{Kind: "rule", Reference: id}
	}
	return s.lookUpByID(ctx, id)
}

// GetRuleByName returns the single rule named name. Without an exact match, it compares case-insensitively.
func (s *Store) GetRuleByName(ctx context.Context, name string) (Stored, error) {
	coverage, err := s.coverage.Get(ctx)
	if err != nil {
		return Stored{}, err
	}
	name = strings.TrimSpace(name)
	rules := s.cache.listByName(name)
	if len(rules) == 0 {
		hasOtherName := func(rule Stored) bool {
			return ratelimit.NormalizeName(rule.Name) != ratelimit.NormalizeName(name)
		}
		rules = slices.DeleteFunc(s.cache.listAll(), hasOtherName)
	}
	switch len(rules) {
	case 0:
		return Stored{}, &ratelimit.NotFoundError{Kind: "rule", Reference: name, MayBeHidden: coverage.Hidden > 0}
	case 1:
		return rules[0], rules[0].Err
	}
	return Stored{}, &ratelimit.AmbiguousError{Kind: "rule", Name: name, IDs: CollectIDs(rules)}
}

func isPartlyHidden(rule Stored) bool { return rule.Err != nil }

func filterVisible(rules []Stored) []ratelimit.Rule {
	return toSortedRules(slices.DeleteFunc(rules, isPartlyHidden))
}

// cacheWrittenRule caches and returns rule. If the response omitted the audience's name, it is copied from resolved.
func (s *Store) cacheWrittenRule(rule Stored, resolved ratelimit.Audience) Stored {
	if rule.Audience.Name == "" && rule.Audience.ID != "" && rule.Audience.ID == resolved.ID {
		rule.Audience.Name = resolved.Name
	}
	cached := rule
	cached.columns = nil // retaining them would triple the cache's memory use
	s.cache.put(cached)
	return rule
}

// CollectIDs returns the sys_ids of rules.
func CollectIDs(rules []Stored) []string {
	var ids []string
	for _, rule := range rules {
		ids = append(ids, rule.ID)
	}
	return ids
}

func toSortedRules(stored []Stored) []ratelimit.Rule {
	rules := make([]ratelimit.Rule, len(stored))
	for i, rule := range stored {
		rules[i] = rule.Rule
	}
	slices.SortFunc(rules, ratelimit.CompareRules)
	return rules
}

// DecodeVisibleRules returns the fully readable rules in records, which are rows of [RulesTable], sorted.
func DecodeVisibleRules(records []servicenow.Record) []ratelimit.Rule {
	stored := make([]Stored, len(records))
	for i, record := range records {
		stored[i] = decodeRule(record)
	}
	return filterVisible(stored)
}
