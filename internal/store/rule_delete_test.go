package store

import (
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestDelete_NotFound_SucceedsOnlyIfRuleDoesNotExist(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	deletedID, hiddenID := addITILRule(
		f,
		"deleted",
		simulator.ServiceAccount,
	), addITILRule(
		f,
		"hidden",
		simulator.ServiceAccount,
	)
	f.DeleteRow(rulesTable, deletedID)
	f.HideRows(rulesTable, func(r row) bool { return r.ID() == hiddenID })

	if wasMissing, err := newTestStore(f).Delete(t.Context(), deletedID); !wasMissing || err != nil {
		t.Errorf("Delete(deleted rule) = %v, %v, expected true, nil", wasMissing, err)
	}
	_, err := newTestStore(f).Delete(t.Context(), hiddenID)
	assertErrorContains(t, err, "which still exists")
	assertManagedIDs(t, f, hiddenID)
}

func TestDelete_HibernatingInstance_Fails(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	id := addITILRule(f, "a", simulator.ServiceAccount)
	f.InjectFault(http.MethodDelete, rulesTable, simulator.Always, simulator.RespondHibernating)
	_, err := newTestStore(f).Delete(t.Context(), id)
	assertErrorContains(t, err, "hibernating")
	assertManagedIDs(t, f, id)
}
