package directory

import (
	"context"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// ListUsersByPrefix returns the visible users whose user_name starts with prefix, in any case. It returns a
// [*servicenow.TooManyRowsError] if more than maxUsers match.
func (d *Directory) ListUsersByPrefix(ctx context.Context, prefix string, maxUsers int) ([]ratelimit.Principal, error) {
	var users []ratelimit.Principal
	query := servicenow.StartsWith(d.users.nameColumn, prefix)
	_, err := d.source.ScanVisible(ctx, UsersTable, query, maxUsers, func(record servicenow.Record) error {
		user := d.users.decodeEntry(record).Principal
		if strings.HasPrefix(ratelimit.NormalizeName(user.Name), ratelimit.NormalizeName(prefix)) {
			users = append(users, user)
		}
		return nil
	})
	return users, err
}
