package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// CheckCreatePreconditions returns an error if rule could not be created after its current row is deleted, as in a
// replacement, or if a lookup fails. Empty fields are unknown and are not checked.
func (s *Store) CheckCreatePreconditions(ctx context.Context, rule ratelimit.Rule) error {
	problems := []error{s.checkNameAvailable(ctx, rule), s.checkAudience(ctx, rule), s.checkAPI(ctx, rule)}
	if i := slices.IndexFunc(problems, IsPermanentPreconditionError); i >= 0 {
		return problems[i]
	}
	return cmp.Or(problems...)
}

// IsPermanentPreconditionError reports whether err, from [Store.CheckCreatePreconditions], will also fail the create.
func IsPermanentPreconditionError(err error) bool {
	return errs.Is[*ratelimit.NameConflictError](err) || ratelimit.IsNotFound(err) ||
		errs.Is[*ratelimit.AmbiguousError](err) || errs.Is[*ratelimit.LookupError](err) ||
		errors.Is(err, ratelimit.ErrRouteNotListed) || lookup.IsUnreadable(err)
}

func (s *Store) checkNameAvailable(ctx context.Context, rule ratelimit.Rule) error {
	if rule.Name == "" {
		return nil
	}
	named, err := s.ListVisibleRulesByName(ctx, rule.Name)
	if others := slices.DeleteFunc(named, rule.IsSame); len(others) > 0 {
		return &ratelimit.NameConflictError{ExistingRules: others}
	}
	return err
}

func (s *Store) checkAudience(ctx context.Context, rule ratelimit.Rule) error {
	if rule.Audience.Label() == "" {
		return nil
	}
	return s.directory.Find(ctx, rule.Audience.Kind, rule.Audience.Label())[0].Err
}

func (s *Store) checkAPI(ctx context.Context, rule ratelimit.Rule) (err error) {
	if rule.API == "" && rule.Endpoint.IsValid() {
		_, err = s.directory.GetAPITitle(ctx, rule.Endpoint)
	}
	return err
}
