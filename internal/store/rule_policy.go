package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// nameTagLength is the number of random hex digits in a generated name.
const nameTagLength = 10

// WithGeneratedName returns rule with a new sys_id, and a name that contains a random part of that sys_id. The name
// identifies the row even on an instance that ignores a client's sys_id.
func WithGeneratedName(rule ratelimit.Rule) ratelimit.Rule {
	rule.ID = generateSysID()
	rule.Name = reconcile.PolicyRuleName(rule, extractNameTag(rule))
	return rule
}

func extractNameTag(rule ratelimit.Rule) string {
	return strings.TrimPrefix(rule.ID, generatedIDPrefix)[:nameTagLength]
}

// CreateWithGeneratedName is like [Store.Create] for a resolved rule from [WithGeneratedName]. The instance may
// truncate its name.
func (s *Store) CreateWithGeneratedName(
	ctx context.Context, rule ratelimit.Rule, options ...servicenow.WriteOption,
) (Stored, error) {
	return (&createOperation{Store: s, rule: rule, nameTag: extractNameTag(rule), options: options}).run(ctx)
}

// Overwrite updates the row of actual to the name, limit, active flag and route of desired. It sends only the
// columns that differ. The instance may truncate the name.
func (s *Store) Overwrite(
	ctx context.Context, actual, desired ratelimit.Rule, options ...servicenow.WriteOption,
) (Stored, error) {
	updated := actual
	updated.Name, updated.Limit, updated.Active = desired.Name, desired.Limit, desired.Active
	columns := diffColumns(encodeRule(actual), encodeRule(updated))
	for _, column := range ruleColumns {
		if column.isRoute && actual.IsNonCanonical {
			columns[column.name] = column.write(desired)
		}
	}
	stored, err := s.patch(ctx, s.client, actual, columns, options...)
	if mismatch, ok := errors.AsType[*FieldMismatchError](err); ok && strings.HasPrefix(desired.Name, stored.Name) {
		if len(mismatch.Mismatches) == 1 && mismatch.Mismatches[0].Attribute == "name" {
			err = nil
		}
	}
	return stored, err
}

// GetAccountName returns the authenticated account's name as sys_updated_by holds it, or "" if the account may not
// look itself up.
func (s *Store) GetAccountName(ctx context.Context) (string, error) {
	caller, err := s.directory.GetCaller(ctx)
	if lookup.IsUnreadable(err) || errors.Is(err, directory.ErrCallerUnknown) {
		caller.Name, err = s.username, nil
	}
	return fmt.Sprintf("%.*s", ratelimit.DefaultColumnLength, caller.Name), err
}

// ListVisibleRulesByUser returns the single-user rules of the user with the sys_id userID, in a stable order.
func (s *Store) ListVisibleRulesByUser(ctx context.Context, userID string) ([]ratelimit.Rule, error) {
	err := s.loadCache(ctx)
	return filterVisible(
		listByKey(s.cache, s.cache.byAudience, ratelimit.Audience{Kind: ratelimit.SingleUser, ID: userID}),
	), err
}
