package directory

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// GrantsTable is the table of role grants, including inherited ones.
var GrantsTable = servicenow.Table{
	Name:    "sys_user_has_role",
	Columns: []string{"sys_id", "user", "role", "role.name", "state"},
}

// MaxUsersQueriedByID fills about five request URLs. Above it, querying grants by role takes fewer requests.
const MaxUsersQueriedByID = 200

// RolesByUser maps a user's sys_id to their roles.
type RolesByUser map[string][]ratelimit.Principal

// listRolesByUser returns which of roles each of userIDs holds. For up to MaxUsersQueriedByID users, it returns all of
// their roles.
func (d *Directory) listRolesByUser(
	ctx context.Context,
	userIDs []string,
	roles []ratelimit.Principal,
) (RolesByUser, error) {
	if len(userIDs) <= MaxUsersQueriedByID {
		return d.rolesByUser.Get(ctx, userIDs...)
	}
	byRole, err := d.listGrantsByRole(ctx, roles)
	if lookup.IsUnreadable(err) {
		return d.rolesByUser.Get(ctx, userIDs...) // the hidden grants may belong to other users
	}
	heldRoles := make(RolesByUser, len(userIDs))
	for _, holders := range byRole {
		for user, role := range holders {
			if heldRoles[user] != nil {
				role = slices.Concat(heldRoles[user], role)
			}
			heldRoles[user] = role
		}
	}
	return heldRoles, err
}

// PrefetchGrants caches the grants of roles, which [Directory.LoadRoles] needs for more than [MaxUsersQueriedByID]
// users. An error is cached too, and is returned by that call.
func (d *Directory) PrefetchGrants(ctx context.Context, roles []ratelimit.Principal) {
	_, _ = d.listGrantsByRole(ctx, roles)
}

// listGrantsByRole returns the holders of each of roles, by the role's sys_id.
func (d *Directory) listGrantsByRole(ctx context.Context, roles []ratelimit.Principal) (map[string]RolesByUser, error) {
	roleIDs, err := d.resolveRoleIDs(ctx, roles)
	if err != nil {
		return nil, err
	}
	return d.grantsByRole.Get(ctx, roleIDs...)
}

// resolveRoleIDs returns the sys_ids of roles, omitting roles that do not exist.
func (d *Directory) resolveRoleIDs(ctx context.Context, roles []ratelimit.Principal) ([]string, error) {
	var ids, names []string
	for _, role := range roles {
		if role.ID != "" {
			ids = append(ids, role.ID)
		} else {
			names = append(names, role.Name)
		}
	}
	for _, match := range d.Find(ctx, ratelimit.UsersWithRole, names...) {
		if match.Err == nil {
			ids = append(ids, match.ID)
		} else if !ratelimit.IsNotFound(match.Err) {
			return nil, match.Err
		}
	}
	return ids, nil
}

func (d *Directory) fetchGrantsByUser(ctx context.Context, userIDs []string) (map[string][]ratelimit.Principal, error) {
	roles := RolesByUser{}
	err := d.source.ScanAllIn(
		ctx,
		lookup.Selection{Table: GrantsTable, Column: "user", Values: userIDs},
		roles.addGrant,
	)
	return roles.sortRoles(), err
}

func (d *Directory) fetchGrantsByRole(ctx context.Context, roleIDs []string) (map[string]RolesByUser, error) {
	byRole := map[string]RolesByUser{}
	rows := lookup.Selection{Table: GrantsTable, Column: "role", Values: roleIDs}
	err := d.source.ScanAllIn(ctx, rows, func(grant servicenow.Record) error {
		if byRole[grant["role"]] == nil {
			byRole[grant["role"]] = RolesByUser{}
		}
		return byRole[grant["role"]].addGrant(grant)
	})
	return byRole, err
}

func (d *Directory) fetchAllGrants(
	ctx context.Context,
	_ []string,
	maxRows int,
) (lookup.PrefetchResult[[]ratelimit.Principal], error) {
	roles := RolesByUser{}
	err := d.source.ScanAll(ctx, GrantsTable, servicenow.Query{}, maxRows, roles.addGrant)
	return lookup.PrefetchResult[[]ratelimit.Principal]{Values: roles.sortRoles(), IsComplete: true}, err
}

// addGrant adds the role of grant to its user. It skips inactive grants, and the duplicates that inheritance produces.
func (r RolesByUser) addGrant(grant servicenow.Record) error {
	user, role := grant["user"], ratelimit.Principal{ID: grant["role"], Name: grant["role.name"]}
	if role.ID != "" && grant["state"] == "active" && !slices.Contains(r[user], role) {
		r[user] = append(r[user], role)
	}
	return GrantsTable.RequireColumns(grant, "user", "role", "state")
}

func (r RolesByUser) sortRoles() RolesByUser {
	for _, heldRoles := range r {
		slices.SortFunc(heldRoles, ratelimit.ComparePrincipals)
	}
	return r
}
