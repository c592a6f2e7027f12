package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// probeAggregateAPI returns s with the result of one Aggregate API request, if the provider uses that API on the table:
// always if it is aggregated, and to detect hidden rows if there is no X-Total-Count.
func (c Checker) probeAggregateAPI(ctx context.Context, s sample) sample {
	needsTotal := !s.coverage.HasTotal && s.isEssential && !s.isPrincipalTable
	if s.err != nil || (!s.isAggregated && !needsTotal) {
		return s
	}
	pageSize := min(c.getSampleSize(), c.Client.TablePageSize(s.Name))
	query := servicenow.In("sys_id", "none") // counting a large table can time out
	if needsTotal && len(s.rows) < pageSize {
		query = servicenow.Query{}
	}
	var count int
	count, s.aggregateErr = c.Client.CountRows(ctx, s.Name, query)
	s.wasAggregated = true
	// Only a count above the number of readable rows is conclusive.
	s.coverage.Hidden = max(s.coverage.Hidden, min(count, pageSize)-len(s.rows))
	return s
}

// checkAggregateAPI checks the results of probeAggregateAPI in samples. Access to that API is granted per table.
func checkAggregateAPI(samples []sample) Check {
	check := Check{Name: "Aggregate API", NeededFor: "aggregated violation totals, and servicenow_api_traffic"}
	var (
		deniedTables        []string
		deniedErr, otherErr error
	)
	for _, s := range samples {
		if lookup.IsUnreadable(s.aggregateErr) {
			deniedTables, deniedErr = append(deniedTables, s.Name), cmp.Or(deniedErr, s.aggregateErr)
		} else {
			otherErr = cmp.Or(otherErr, s.aggregateErr)
		}
	}
	if err := cmp.Or(deniedErr, otherErr); err != nil {
		return check.withError(err, fmt.Sprintf("Grant the account access to this API on %s. It checks each table's "+
			"report_view ACLs, and an API key needs an access policy for each API.", strings.Join(deniedTables, ", ")))
	}
	if !slices.ContainsFunc(samples, func(s sample) bool { return s.wasAggregated }) {
		return check.markUntested("No readable table is available for this check.")
	}
	return check.markPassed()
}

func (c Checker) checkCatalogue(ctx context.Context) Check {
	const fix = "Grant the account access to GET /api/now/doc/services, or set api on each resource."
	check := Check{Name: "API catalogue", NeededFor: "endpoints outside the Table, Aggregate and Import Set APIs"}
	routes, err := c.Client.ListRoutes(ctx, "now")
	switch {
	case err != nil:
		return check.withError(err, fix)
	case len(routes) == 0:
		return check.markFailed("The catalogue lists no routes. " + fix)
	}
	return check.markPassed()
}

// checkTotalCount checks that samples had the X-Total-Count header. It is essential if the Aggregate API, the only
// other way to detect hidden rows, failed on an essential table.
func checkTotalCount(samples []sample) Check {
	check := Check{Name: "X-Total-Count", NeededFor: "detecting hidden rows"}
	var uncountedTables []string
	for _, s := range samples {
		if s.err == nil && !s.coverage.HasTotal {
			uncountedTables = append(uncountedTables, s.Name)
			check.IsEssential = check.IsEssential || (s.isEssential && s.aggregateErr != nil)
		}
	}
	switch {
	case len(uncountedTables) > 0:
		return check.markFailed(
			"Configure the gateway to forward this header. Without it, every run warns that hidden " +
				"rows may go undetected. It is missing for " + strings.Join(uncountedTables, ", ") + ".",
		)
	case slices.ContainsFunc(samples, func(s sample) bool { return s.err == nil }):
		return check.markPassed()
	}
	return check.markUntested("No readable table is available for this check.")
}
