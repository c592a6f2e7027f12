package store

import (
	"context"
	"errors"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// ResolveReferences returns the user or role for each of references, in order. A reference that a cached rule confirms
// needs no request.
func (s *Store) ResolveReferences(
	ctx context.Context,
	kind ratelimit.AudienceKind,
	references ...ratelimit.Reference,
) []ratelimit.Identity {
	return s.resolveReferences(ctx, kind, references, s.directory.Find)
}

// ResolveReferencesUncached is like [Store.ResolveReferences], but retries a cached "not found", since the current
// apply may have created the user or role.
func (s *Store) ResolveReferencesUncached(
	ctx context.Context,
	kind ratelimit.AudienceKind,
	references ...ratelimit.Reference,
) []ratelimit.Identity {
	return s.resolveReferences(ctx, kind, references, s.directory.FindUncached)
}

type findPrincipalsFunc func(context.Context, ratelimit.AudienceKind, ...string) []ratelimit.LookupResult

func (s *Store) resolveReferences(
	ctx context.Context,
	kind ratelimit.AudienceKind,
	references []ratelimit.Reference,
	findPrincipals findPrincipalsFunc,
) []ratelimit.Identity {
	if len(references) == 0 {
		return nil
	}
	if err := s.loadCache(ctx); err != nil {
		return slices.Repeat([]ratelimit.Identity{{Err: err}}, len(references))
	}
	identities := make([]ratelimit.Identity, len(references))
	var (
		unresolvedIndexes []int
		texts             []string
	)
	for i, reference := range references {
		var isConfirmed bool
		identities[i], isConfirmed = s.resolveFromCache(kind, reference)
		if !isConfirmed {
			unresolvedIndexes, texts = append(unresolvedIndexes, i), append(texts, reference.Text)
		}
	}
	for n, match := range findPrincipals(ctx, kind, texts...) {
		identity := &identities[unresolvedIndexes[n]]
		switch {
		case identity.ID == "" || !shouldKeepLastMatch(match.Err, identity.ID):
			identity.LookupResult, identity.IsDeleted = match, false
		case ratelimit.IsNotFound(match.Err) && !s.cache.hasRuleFor(kind, identity.Principal):
			identity.IsDeleted = true
		}
	}
	return identities
}

// resolveFromCache returns the principal that reference previously resolved to, updated from the cached rules, and
// whether they confirm it.
func (s *Store) resolveFromCache(
	kind ratelimit.AudienceKind,
	reference ratelimit.Reference,
) (identity ratelimit.Identity, isConfirmed bool) {
	identity.Principal = reference.Previous
	if reference.Previous.ID == "" {
		return identity, false
	}
	rule, isCached := s.cache.findByAudience(ratelimit.Audience{Kind: kind, Principal: reference.Previous})
	identity.Inactive = rule.userActive == "false"
	if !isCached || !rule.isNameReadable {
		return identity, isCached
	}
	identity.IsDeleted = rule.Audience.Name == "" && rule.userActive == "" // an existing user can be unnamed
	if rule.Audience.MatchesReference(reference.Text) {
		identity.Principal = rule.Audience.Principal
		return identity, true
	}
	identity.RenamedTo = rule.Audience.Name
	return identity, false
}

// shouldKeepLastMatch reports whether a lookup that returned err is consistent with the previous match, lastID.
func shouldKeepLastMatch(err error, lastID string) bool {
	if ambiguous, isAmbiguous := errors.AsType[*ratelimit.AmbiguousError](err); isAmbiguous {
		return slices.Contains(ambiguous.IDs, lastID)
	}
	return ratelimit.IsNotFound(err) || errs.Is[*ratelimit.LookupError](err)
}
