package servicenow

import (
	"slices"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// listRuleIDs returns the sys_ids of the instance's rules in ascending order.
func (env *testEnv) listRuleIDs() []string {
	var ids []string
	for _, row := range env.ListRows(simulator.RulesTable, nil) {
		ids = append(ids, row.ID())
	}
	return ids
}

func TestScan_PagesEmptiedByACLs_ContinuesToLaterRows(t *testing.T) {
	for name, quirks := range map[string]simulator.Quirks{"with total": {}, "without total": {OmitsTotalCount: true}} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Options{Quirks: quirks})
			env.config.PageSize = 2
			all := env.listRuleIDs()
			expected := []string{all[7], all[8], all[20], all[29]}
			env.HideRows(
				simulator.RulesTable,
				func(row simulator.Row) bool { return !slices.Contains(expected, row.ID()) },
			)
			actual, _, err := env.scanIDs(env.newClient(), rulesTable)
			if err != nil || !slices.Equal(actual, expected) {
				t.Errorf("Scan() visited %v, %v; expected %v", actual, err, expected)
			}
		})
	}
}

func TestScan_RowsDeletedBetweenPages_VisitsAllRemainingRows(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	env.config.PageSize = 4
	env.InjectFault("", simulator.RulesTable, 5, func(x *simulator.Exchange) {
		response := x.Execute()
		for _, id := range env.listRuleIDs()[:2] {
			env.DeleteRow(simulator.RulesTable, id)
		}
		x.Send(response)
	})
	visited, _, err := env.scanIDs(env.newClient(), rulesTable)
	requireNoError(t, err)
	for _, id := range env.listRuleIDs() {
		assertEqual(t, "visited "+id, slices.Contains(visited, id), true)
	}
}
