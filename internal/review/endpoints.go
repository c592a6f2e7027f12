package review

import (
	"context"
	"errors"
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// checkEndpoints adds one warning for each table or route in endpoints that does not exist, and reports whether there
// is any.
func (r *report) checkEndpoints(
	ctx context.Context,
	subject string,
	endpoints []ratelimit.Endpoint,
) (isAnyMissing bool) {
	var tables []string
	for _, endpoint := range endpoints {
		if table := endpoint.TableName(); table != "" {
			tables = append(tables, table)
			continue
		}
		_, err := r.instance.GetAPITitle(ctx, endpoint)
		if !errors.Is(err, ratelimit.ErrRouteNotListed) {
			r.warnIfSkipped("the check of routes", err)
			continue
		}
		isAnyMissing = true
		r.addOnce(Finding{
			Summary: fmt.Sprintf("The route %s does not exist", endpoint.Canonical),
			Detail: fmt.Sprintf("%s would match nothing on this endpoint, nor would any other rule: "+
				"%v.", subject, err),
		})
	}

	missing, err := r.instance.FindMissingTables(ctx, tables)
	r.warnIfSkipped("the check of tables", err)
	for _, table := range missing {
		r.addOnce(Finding{
			Summary: fmt.Sprintf("The table %q does not exist", table),
			Detail: fmt.Sprintf("%s would match nothing on this endpoint, nor would any other rule: the instance "+
				"has no table or database view named %q.", subject, table),
		})
	}
	return isAnyMissing || len(missing) > 0
}
