package provider

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

// addReadWarnings adds warnings to diags about reads that may be incomplete. Each is added at most once per process.
func (c *connection) addReadWarnings(diags *diag.Diagnostics) {
	if !c.isConfigured() {
		return
	}
	warnOnce := func(summary, detail string) {
		if _, isReported := c.readWarnings.LoadOrStore(summary, true); !isReported {
			diags.AddWarning(summary, detail)
		}
	}
	uncountedTables := c.source.Client().UncountedTables()
	for _, table := range uncountedTables {
		warnOnce("Unable to detect rows of "+table+" that an ACL filters", "Counting the table's rows timed out, so "+
			"it was read with sysparm_no_count. If an ACL hides some of them from this account, the result omits "+
			"them. Check that the account can read every row, and delete old rows if the table is very large.")
	}
	if table := c.source.UnverifiedTable(); table != "" && !slices.Contains(uncountedTables, table) {
		warnOnce("Unable to detect rows that an ACL filters", fmt.Sprintf("The instance sent no X-Total-Count for %s, "+
			"and the Aggregate API has separate ACLs, so its count cannot rule out hidden rows. A rule that an ACL "+
			"hides may be treated as deleted and created again, and the gate may miss counts and violations. "+
			"Configure any gateway to forward that header.", table))
	}
	for _, table := range []servicenow.Table{traffic.CountsTable, traffic.ViolationsTable} {
		if ids := c.traffic.ListUndatedRows(table); len(ids) > 0 {
			const maxListedIDs = 3
			warnOnce(
				"Skipped rows of "+table.Name+" with an empty date",
				fmt.Sprintf("A row without a date belongs to "+
					"no hour, so it is not evidence of demand. The result excludes %s, with sys_id %s.",
					textfmt.Pluralize(len(ids), "row"), textfmt.FormatInlineList(ids, maxListedIDs, strconv.Quote)),
			)
		}
	}
}
