package directory

import (
	"cmp"
	"context"
	"errors"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// ErrCallerUnknown is returned when the query for the authenticated user does not return exactly one row.
var ErrCallerUnknown = errors.New("sys_user did not return exactly one row for the authenticated user")

// GetCaller returns the user that the client authenticates as.
func (d *Directory) GetCaller(ctx context.Context) (ratelimit.Principal, error) {
	return d.caller.Get(ctx)
}

// GetCallerIgnoringCachedError is like [Directory.GetCaller], but retries after a cached error.
func (d *Directory) GetCallerIgnoringCachedError(ctx context.Context) (ratelimit.Principal, error) {
	d.caller.InvalidateError()
	return d.GetCaller(ctx)
}

// GetCallerWithRoles returns the authenticated user and their roles, in one additional request. It returns an error if
// the grants may exceed one page.
func (d *Directory) GetCallerWithRoles(ctx context.Context) (ratelimit.User, error) {
	caller, err := d.GetCaller(ctx)
	if err != nil {
		return ratelimit.User{}, err
	}
	client, roles := d.source.Client(), RolesByUser{}
	grants, coverage, err := client.ListFirst(ctx, GrantsTable, servicenow.In("user", caller.ID), client.PageSize())
	for _, grant := range grants {
		err = cmp.Or(err, roles.addGrant(grant))
	}
	if err == nil && (!coverage.HasTotal || coverage.Total > len(grants)) {
		err = errors.New("the account's grants in " + GrantsTable.Name + " may exceed one page")
	}
	return ratelimit.NewUser(caller, roles[caller.ID]), err
}

func (d *Directory) fetchCaller(ctx context.Context) (ratelimit.Principal, error) {
	records, _, err := d.source.Client().ListFirst(ctx, UsersTable, servicenow.CurrentUser(), 2)
	if err != nil {
		return ratelimit.Principal{}, err
	}
	if len(records) != 1 {
		return ratelimit.Principal{}, ErrCallerUnknown
	}
	return d.users.decodeEntry(records[0]).Principal, UsersTable.RequireColumns(records[0], d.users.nameColumn)
}
