package directory

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// LoadRoles returns a user for each of principals, in order, with at least those of roles that the user holds. The
// guest user holds public without a grant, so it returns an error if it needs to identify either and cannot.
func (d *Directory) LoadRoles(ctx context.Context, principals, roles []ratelimit.Principal) ([]ratelimit.User, error) {
	userIDs := make([]string, 0, len(principals))
	for _, principal := range principals {
		if principal.ID != "" {
			userIDs = append(userIDs, principal.ID)
		}
	}
	slices.Sort(userIDs)
	heldRoles, err := d.listRolesByUser(ctx, slices.Compact(userIDs), roles)
	if err != nil {
		return nil, err
	}
	guest, err := d.findGuest(ctx, principals, roles)
	if err != nil {
		return nil, fmt.Errorf("identifying the user guest, who holds the role public: %w", err)
	}

	users := make([]ratelimit.User, len(principals))
	for i, principal := range principals {
		if guest.IsSame(principal) {
			principal = guest
		}
		user := ratelimit.NewUser(principal, heldRoles[principal.ID])
		if user.HasAmbiguousPublicRole(roles) {
			public, err := d.findBuiltIn(ctx, ratelimit.UsersWithRole, ratelimit.PublicRole.Name)
			if err != nil {
				return nil, fmt.Errorf("identifying the rules for the role public, which guest holds: %w", err)
			}
			user = ratelimit.NewUser(principal, append(slices.Clip(heldRoles[principal.ID]), public))
		}
		users[i] = user
	}
	return users, nil
}

// findGuest returns the guest user if roles includes public and an unnamed entry in users could be guest with a
// non-default sys_id. Otherwise it returns the zero Principal without a request.
func (d *Directory) findGuest(ctx context.Context, users, roles []ratelimit.Principal) (ratelimit.Principal, error) {
	isUnnamed := func(user ratelimit.Principal) bool { return user.Name == "" }
	mayIncludeGuest := slices.ContainsFunc(users, isUnnamed) && !slices.ContainsFunc(users, ratelimit.Principal.IsGuest)
	if !mayIncludeGuest || !slices.ContainsFunc(roles, ratelimit.PublicRole.IsSame) {
		return ratelimit.Principal{}, nil
	}
	guest, err := d.findBuiltIn(ctx, ratelimit.SingleUser, ratelimit.Guest.Name)
	if ratelimit.IsNotFound(err) {
		return ratelimit.Principal{}, nil
	}
	return guest, err
}

// findBuiltIn returns the built-in user or role with name. It unwraps a [*ratelimit.LookupError], whose hint to
// configure a sys_id does not apply.
func (d *Directory) findBuiltIn(
	ctx context.Context,
	kind ratelimit.AudienceKind,
	name string,
) (ratelimit.Principal, error) {
	match := d.Find(ctx, kind, name)[0]
	if lookupErr, ok := errors.AsType[*ratelimit.LookupError](match.Err); ok {
		return ratelimit.Principal{}, lookupErr.Err
	}
	return match.Principal, match.Err
}
