package store

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
)

// FindEndpointsWithHiddenRules returns those of endpoints that have a rule that an ACL hides, wholly or partly. It
// makes no additional request unless the rules table has a hidden row.
func (s *Store) FindEndpointsWithHiddenRules(ctx context.Context, endpoints ...string) ([]string, error) {
	coverage, err := s.coverage.Get(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.cache.listByEndpoint(""), isPartlyHidden) {
		return endpoints, nil // a rule with an unreadable endpoint column may be on any endpoint
	}
	var hidden map[string]bool
	if coverage.Hidden > 0 {
		if hidden, err = s.hiddenRules.Find(ctx, endpoints, s.cache.listEndpoints(), coverage.Total); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(endpoints), func(endpoint string) bool {
		return !hidden[endpoint] && !slices.ContainsFunc(s.cache.listByEndpoint(endpoint), isPartlyHidden)
	}), nil
}

func newHiddenRuleError(endpoint string) error {
	return &lookup.HiddenError{Table: RulesTable.Name, Subject: "a rule on " + endpoint + ", or a part of one,"}
}
