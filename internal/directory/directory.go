// Package directory looks up what rules reference: users, roles, role grants, tables and the API catalogue.
package directory

import (
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Directory performs cached lookups on one instance. It is safe for concurrent use.
type Directory struct {
	source *lookup.Source

	users, roles  *principalTable
	caller        *lookup.Value[ratelimit.Principal]
	rolesByUser   *lookup.Cache[[]ratelimit.Principal]
	grantsByRole  *lookup.Cache[RolesByUser]
	tables, views *lookup.Cache[bool]
	catalogues    *lookup.Cache[ratelimit.Catalogue]
}

// New returns a Directory for source, with empty caches.
func New(source *lookup.Source) *Directory {
	d := &Directory{
		source: source,
		users:  newPrincipalTable(source, ratelimit.SingleUser),
		roles:  newPrincipalTable(source, ratelimit.UsersWithRole),
		tables: newTableNameCache(source, TablesTable),
		views:  newTableNameCache(source, ViewsTable),
	}
	d.caller = lookup.NewValue(source, d.fetchCaller)
	d.rolesByUser = lookup.NewCache(source, d.fetchGrantsByUser).
		WithPrefetch(lookup.PrefetchOptions[[]ratelimit.Principal]{Fetch: d.fetchAllGrants})
	d.grantsByRole = lookup.NewCache(source, d.fetchGrantsByRole)
	d.catalogues = lookup.NewCache(source, d.fetchCatalogues)
	return d
}
