package directory

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// maxReferenceBytes exceeds the length of any user or role name, and bounds the request URL.
const maxReferenceBytes = 255

func (d *Directory) selectTable(kind ratelimit.AudienceKind) *principalTable {
	if kind == ratelimit.UsersWithRole {
		return d.roles
	}
	return d.users
}

// Find looks up users, or roles if kind is [ratelimit.UsersWithRole], by name or sys_id. It returns one result for each
// of references, in order.
func (d *Directory) Find(
	ctx context.Context,
	kind ratelimit.AudienceKind,
	references ...string,
) []ratelimit.LookupResult {
	table := d.selectTable(kind)
	matches := make([]ratelimit.LookupResult, len(references))
	var validReferences []string
	for i, reference := range references {
		matches[i].Principal = ratelimit.ParsePrincipal(reference)
		matches[i].Err = table.validateReference(matches[i].Label())
		if matches[i].Err == nil {
			validReferences = append(validReferences, matches[i].Label())
		}
	}

	found, err := table.cache.Get(ctx, validReferences...)
	for i, match := range matches {
		if match.Err != nil {
			continue
		}
		candidates, isLoaded := found[match.Label()]
		switch {
		case !isLoaded:
			matches[i] = table.newUnreadableMatch(match.Principal, err)
		case candidates.isHidden:
			matches[i] = table.newUnreadableMatch(
				match.Principal,
				&lookup.HiddenError{Table: table.table.Name, Subject: "rows"},
			)
		default:
			matches[i] = table.selectMatch(match.Label(), candidates.entries)
		}
	}
	return matches
}

// FindUncached is like [Directory.Find], but retries a cached "not found", since the current apply may have created the
// user or role.
func (d *Directory) FindUncached(
	ctx context.Context,
	kind ratelimit.AudienceKind,
	references ...string,
) []ratelimit.LookupResult {
	for _, match := range d.Find(ctx, kind, references...) {
		if notFound, ok := errors.AsType[*ratelimit.NotFoundError](match.Err); ok {
			d.selectTable(kind).cache.Invalidate(notFound.Reference)
		}
	}
	return d.Find(ctx, kind, references...)
}

// validateReference returns an error if reference cannot be used in a query.
func (t *principalTable) validateReference(reference string) error {
	if reference == "" || len(reference) > maxReferenceBytes {
		return &ratelimit.NotFoundError{Kind: t.kindName, Reference: fmt.Sprintf("%.*s", maxReferenceBytes, reference)}
	}
	if err := servicenow.CheckValue(reference); err != nil {
		return &ratelimit.LookupError{Kind: t.kindName, Name: reference, IsUnsearchable: true, Err: err}
	}
	return nil
}

func (t *principalTable) newUnreadableMatch(principal ratelimit.Principal, err error) ratelimit.LookupResult {
	switch {
	case !lookup.IsUnreadable(err):
		return ratelimit.LookupResult{Err: err}
	case principal.ID != "":
		return ratelimit.LookupResult{Principal: principal, Unverified: true}
	}
	return ratelimit.LookupResult{Err: &ratelimit.LookupError{Kind: t.kindName, Name: principal.Name, Err: err}}
}

// selectMatch returns the single entry for reference, preferring a case-sensitive match, or else an error result.
func (t *principalTable) selectMatch(reference string, entries []ratelimit.DirectoryEntry) ratelimit.LookupResult {
	isInexact := func(e ratelimit.DirectoryEntry) bool { return e.ID != reference && e.Name != reference }
	if exact := slices.DeleteFunc(slices.Clone(entries), isInexact); len(exact) > 0 {
		entries = exact
	}
	switch len(entries) {
	case 0:
		return ratelimit.LookupResult{Err: &ratelimit.NotFoundError{Kind: t.kindName, Reference: reference}}
	case 1:
		return ratelimit.LookupResult{DirectoryEntry: entries[0]}
	}
	ambiguous := &ratelimit.AmbiguousError{Kind: t.kindName, Name: reference}
	for _, entry := range entries {
		ambiguous.IDs = append(ambiguous.IDs, entry.ID)
	}
	return ratelimit.LookupResult{Err: ambiguous}
}

// ResolveConfigKeys maps the sys_id of each of principals to the key that a configuration should use for it: the name
// if that resolves uniquely to the principal, and otherwise the sys_id.
func (d *Directory) ResolveConfigKeys(
	ctx context.Context, kind ratelimit.AudienceKind, principals []ratelimit.Principal,
) (map[string]string, error) {
	var labels ratelimit.Labeler
	for _, principal := range principals {
		labels.Add(principal)
	}
	keys := map[string]string{}
	var ids, names []string
	for _, principal := range principals {
		if _, isDone := keys[principal.ID]; !isDone && principal.ID != "" {
			keys[principal.ID] = principal.ID
			if label := labels.Label(principal); label != principal.ID {
				ids, names = append(ids, principal.ID), append(names, label)
			}
		}
	}
	for i, match := range d.Find(ctx, kind, names...) {
		isConclusive := match.Err == nil || ratelimit.IsNotFound(match.Err) ||
			errs.Is[*ratelimit.AmbiguousError](match.Err) || errs.Is[*ratelimit.LookupError](match.Err)
		if !isConclusive {
			return nil, match.Err
		}
		if match.Err == nil && match.ID == ids[i] {
			keys[ids[i]] = names[i]
		}
	}
	return keys, nil
}
