package store

import (
	"context"
	"net/http"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// Update writes the columns in which after differs from before. A result with a sys_id is the current row, even if an
// error is also returned.
func (s *Store) Update(ctx context.Context, before, after ratelimit.Rule) (Stored, error) {
	after, err := s.resolveNames(ctx, before, after)
	if err != nil {
		return Stored{}, err
	}
	desired := encodeRule(after)
	sent := diffColumns(encodeRule(before), desired)
	if len(sent) == 0 {
		return Stored{Rule: after}, nil
	}
	unlock, err := s.locks.lock(ctx, after.ID)
	if err != nil {
		return Stored{}, err
	}
	defer unlock()

	stored, err := s.patch(ctx, s.client, after, sent)
	if stored.ID == "" || stored.Err != nil {
		return Stored{}, err
	}
	// Revert drift in other columns since the plan, because the result must match the planned rule.
	drifted := diffColumns(encodeRule(stored.Rule), desired)
	if containsColumns(sent, drifted) {
		return stored, err
	}
	reverted, err := s.patch(ctx, s.client, after, drifted)
	if reverted.ID == "" || reverted.Err != nil {
		return stored, err
	}
	return reverted, err
}

// patch writes columns to the row of rule, and returns the resulting row if it is known.
func (s *Store) patch(
	ctx context.Context,
	client *servicenow.Client,
	rule ratelimit.Rule,
	columns servicenow.Record,
	options ...servicenow.WriteOption,
) (Stored, error) {
	record, updateErr := client.Update(ctx, RulesTable, rule.ID, columns, options...)
	if updateErr == nil {
		row := s.cacheWrittenRule(decodeRuleWithColumns(record), rule.Audience)
		return row, verifyStoredColumns(row, columns, rule.Endpoint)
	}
	if servicenow.HasStatus(updateErr, http.StatusNotFound) {
		if _, err := s.refreshRule(ctx, rule.ID); err != nil {
			return Stored{}, err
		}
	}
	if !servicenow.MayHaveCommitted(updateErr) {
		return Stored{}, updateErr
	}
	candidates, _, err := s.fetchCandidates(ctx, rule)
	if err != nil {
		return Stored{}, updateErr
	}
	for _, row := range candidates {
		if row.ID == rule.ID && verifyStoredColumns(row, columns, rule.Endpoint) == nil {
			return s.cacheWrittenRule(row, rule.Audience), nil
		}
	}
	return Stored{}, wrapConflictError(updateErr, rule, candidates)
}
