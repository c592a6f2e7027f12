package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// ListVisibleCopies returns the other rules with the name, endpoint and audience of rule, such as a clone produces.
func (s *Store) ListVisibleCopies(ctx context.Context, rule ratelimit.Rule) ([]Stored, error) {
	if err := s.loadCache(ctx); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(s.cache.listByName(rule.Name), func(other Stored) bool {
		// After a clone, the same user or role may have a different sys_id.
		sameName := other.Audience.Kind == rule.Audience.Kind && other.Audience.MatchesReference(rule.Audience.Name)
		sameAudience := other.Audience.Equal(rule.Audience) || sameName
		return other.ID == rule.ID || other.Endpoint.Canonical != rule.Endpoint.Canonical || !sameAudience
	}), nil
}

// listInsertCandidates returns the cached rules that a create of rule could have inserted on an instance that ignores
// client sys_ids: those that differ only in sys_id or by a truncated name.
func (s *Store) listInsertCandidates(rule ratelimit.Rule) []Stored {
	return slices.DeleteFunc(s.cache.listByTarget(rule), func(other Stored) bool {
		return !s.cache.matchesStoredName(rule.Name, other.Name) || other.Limit != rule.Limit ||
			isGeneratedSysID(other.ID)
	})
}

// MissingRule is the recorded state of a rule whose sys_id was not found.
type MissingRule struct {
	ratelimit.Rule
	// Unconfirmed is true if the create may have been committed under another sys_id.
	Unconfirmed bool
	// ExcludedIDs lists the sys_ids of rules that coexisted with it, and so cannot be its successor.
	ExcludedIDs []string
}

// FindSuccessors returns the rules that may be missing under a new sys_id. For an unconfirmed create it returns only
// rules that this account created, or an [*UnverifiedCreatorError] if that cannot be determined.
func (s *Store) FindSuccessors(ctx context.Context, missing MissingRule) ([]Stored, error) {
	candidates, err := s.ListVisibleCopies(ctx, missing.Rule)
	if err != nil {
		return nil, err
	}
	if missing.Unconfirmed {
		candidates = s.listInsertCandidates(missing.Rule)
	}
	var eligible []Stored
	for _, candidate := range candidates {
		isEligible := !slices.Contains(missing.ExcludedIDs, candidate.ID)
		if isEligible && missing.Unconfirmed {
			if isEligible, err = s.isCreatedByCaller(ctx, candidate); err != nil {
				return nil, err
			}
		}
		if isEligible {
			eligible = append(eligible, candidate)
		}
	}
	return eligible, nil
}

// CheckNoHiddenSuccessor returns an error if an ACL hides a rule with the name and endpoint of missing.
func (s *Store) CheckNoHiddenSuccessor(ctx context.Context, missing ratelimit.Rule) error {
	endpoint := missing.Endpoint.Canonical
	if hidden, err := s.FindEndpointsWithHiddenRules(ctx, endpoint); err != nil || len(hidden) == 0 {
		return err
	}
	query := servicenow.In(endpointColumn, endpoint)
	if servicenow.CheckValue(missing.Name) == nil {
		query = query.And(servicenow.In("name", missing.Name))
	}
	rules, coverage, err := s.queryRules(ctx, query, decodeRule)
	if err != nil || (coverage.Hidden == 0 && !slices.ContainsFunc(rules, isPartlyHidden)) {
		return err
	}
	subject := fmt.Sprintf("a rule on %s that may be %q under a new sys_id, as after a clone,", endpoint, missing.Name)
	return &lookup.HiddenError{Table: RulesTable.Name, Subject: subject}
}
