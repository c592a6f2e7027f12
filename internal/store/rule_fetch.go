package store

import (
	"cmp"
	"context"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// ruleResult is the rule or the error for one sys_id.
type ruleResult struct {
	rule Stored
	err  error
}

// lookUpByID returns the rule with sys_id id from a batched, cached query that bypasses the rule cache.
func (s *Store) lookUpByID(ctx context.Context, id string) (Stored, error) {
	result, err := s.byID.GetOne(ctx, id)
	return result.rule, cmp.Or(err, result.err)
}

// refreshRule is like lookUpByID, but always queries the instance.
func (s *Store) refreshRule(ctx context.Context, id string) (Stored, error) {
	s.byID.Invalidate(id)
	return s.lookUpByID(ctx, id)
}

func (s *Store) fetchRulesByID(ctx context.Context, ids []string) (map[string]ruleResult, error) {
	results, startedAt := map[string]ruleResult{}, s.cache.beginRead()
	rows := lookup.Selection{Table: RulesTable, Column: "sys_id", Values: ids}
	hidden, err := s.source.ScanByKey(ctx, rows, func(record servicenow.Record) error {
		rule := decodeRule(record)
		s.cache.merge(startedAt, []Stored{rule})
		results[rule.ID] = ruleResult{rule: rule, err: rule.Err}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if hidden[id] {
			subject := "rule " + id + ", which still exists,"
			results[id] = ruleResult{err: &lookup.HiddenError{Table: RulesTable.Name, Subject: subject}}
		} else if _, found := results[id]; !found {
			mayBeHidden := s.source.UnverifiedTable() != ""
			results[id] = ruleResult{
				err: &ratelimit.NotFoundError{Kind: "rule", Reference: id, MayBeHidden: mayBeHidden},
			}
		}
	}
	return results, nil
}

// fetchCandidates queries the rows that a write of rule may have produced: the row with its sys_id, and the rows on its
// endpoint with its audience, including those whose type or reference the instance dropped.
func (s *Store) fetchCandidates(ctx context.Context, rule ratelimit.Rule) ([]Stored, servicenow.Coverage, error) {
	byID := servicenow.In("sys_id", rule.ID)
	if servicenow.CheckValue(rule.Endpoint.Canonical) != nil {
		return s.queryRules(ctx, servicenow.Query{}, decodeRuleWithColumns)
	}
	columns := columnsByAudience[rule.Audience.Kind]
	defaultType := columnsByAudience[ratelimit.AllUsers].choice
	query := byID.Or(servicenow.In(endpointColumn, rule.Endpoint.Canonical)).
		And(byID.Or(servicenow.In("type", columns.choice, defaultType)))
	if columns.reference != "" {
		sameOrDropped := servicenow.In(columns.reference, rule.Audience.ID).Or(servicenow.In(columns.reference, ""))
		query = query.And(byID.Or(sameOrDropped))
	}
	return s.queryRules(ctx, query, decodeRuleWithColumns)
}

// wrapConflictError returns an [*AllUsersConflictError] if writeErr is an access error and one of candidates conflicts
// with rule, and otherwise writeErr. The response omits the business rule's message.
func wrapConflictError(writeErr error, rule ratelimit.Rule, candidates []Stored) error {
	for _, other := range candidates {
		if other.ConflictsWith(rule) && servicenow.IsDenied(writeErr) {
			return &AllUsersConflictError{Existing: other.Rule}
		}
	}
	return writeErr
}
