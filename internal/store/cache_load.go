package store

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// loadCache reads the rules table into the cache, unless the previous read has not expired.
func (s *Store) loadCache(ctx context.Context) error {
	_, err := s.coverage.Get(ctx)
	return err
}

func (s *Store) fetchAllRules(ctx context.Context) (servicenow.Coverage, error) {
	startedAt := s.cache.beginRead()
	rules, coverage, err := s.queryRules(ctx, servicenow.Query{}, decodeRule)
	if err != nil {
		return coverage, err
	}
	if len(rules) > 0 && !slices.ContainsFunc(rules, func(rule Stored) bool { return rule.Err == nil }) {
		return coverage, rules[0].Err
	}
	s.cache.replaceAll(startedAt, rules)
	return coverage, nil
}

// queryRules returns the rules that match query on the instance. It does not update the cache.
func (s *Store) queryRules(
	ctx context.Context,
	query servicenow.Query,
	decode func(servicenow.Record) Stored,
) ([]Stored, servicenow.Coverage, error) {
	var rules []Stored
	coverage, err := s.source.ScanVisible(
		ctx,
		RulesTable,
		query,
		lookup.NoRowLimit,
		func(record servicenow.Record) error {
			rules = append(rules, decode(record))
			return nil
		},
	)
	return rules, coverage, err
}
