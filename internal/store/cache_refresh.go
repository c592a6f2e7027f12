package store

import (
	"context"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// refreshSelection reloads the cached rules of selection. It returns an error if an ACL hides one.
func (s *Store) refreshSelection(ctx context.Context, selection Selection) error {
	endpoints := selection.Endpoints
	coverage, err := s.coverage.Get(ctx)
	if err != nil {
		return err
	}
	startedAt := s.cache.beginRead()
	requested, deletedIDs := map[string]bool{}, map[string]bool{}
	for _, endpoint := range endpoints {
		requested[endpoint] = true
		for _, rule := range s.cache.listSelected(selection, endpoint) {
			deletedIDs[rule.ID] = true
		}
	}
	var found []Stored
	anyHidden := false
	for _, query := range s.buildRefreshQueries(selection, coverage.Total) {
		rules, coverage, err := s.queryRules(ctx, query, decodeRule)
		if err != nil {
			return err
		}
		anyHidden = anyHidden || coverage.Hidden > 0
		for _, rule := range rules {
			if requested[rule.Endpoint.Canonical] && selection.includesUser(rule.Rule) {
				found = append(found, rule)
				delete(deletedIDs, rule.ID)
			}
		}
	}
	s.cache.merge(startedAt, found, slices.Collect(maps.Keys(deletedIDs))...)
	if !anyHidden {
		return nil
	}
	hidden, err := s.hiddenRules.FindUncached(ctx, endpoints)
	if i := slices.IndexFunc(endpoints, func(endpoint string) bool { return hidden[endpoint] }); i >= 0 {
		return newHiddenRuleError(endpoints[i])
	}
	return err
}

// buildRefreshQueries returns the queries for the rules of selection. It returns one unfiltered query if
// filtering would take more requests than reading ruleCount rules, or could miss a row.
func (s *Store) buildRefreshQueries(selection Selection, ruleCount int) []servicenow.Query {
	endpoints := selection.Endpoints
	isNonCanonical := func(rule Stored) bool { return rule.IsNonCanonical }
	needsFullScan := func(endpoint string) bool {
		return servicenow.CheckValue(endpoint) != nil ||
			slices.ContainsFunc(s.cache.listSelected(selection, endpoint), isNonCanonical)
	}
	chunks := servicenow.ChunkValues(endpoints)
	if len(chunks) > ruleCount/s.client.PageSize()+1 || slices.ContainsFunc(endpoints, needsFullScan) {
		return []servicenow.Query{{}}
	}
	var queries []servicenow.Query
	for _, chunk := range chunks {
		queries = append(queries, servicenow.In(endpointColumn, chunk...).And(selection.toUserQuery()))
	}
	return queries
}
