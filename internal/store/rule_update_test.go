package store

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestUpdate_Drift_SendsDiffThenRevertsDrift(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	s := newTestStore(f)
	before, err := s.Create(t.Context(), newTestRule("itil"))
	fixture.RequireNoError(t, err)
	f.UpdateRow(rulesTable, before.ID, row{"active": "false"})
	after := before.Rule
	after.Limit = 5
	traffic := f.CaptureTraffic(func() { _, err = s.Update(t.Context(), before.Rule, after) })
	fixture.RequireNoError(t, err)
	var bodies []row
	for _, request := range traffic.Requests {
		bodies = append(bodies, request.Body)
	}
	fixture.AssertEqual(t, "request bodies", fmt.Sprint(bodies), "[map[requests:5] map[active:true]]")
}

func TestUpdate_DroppedValue_ReturnsFieldMismatch(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	s := newTestStore(f)
	before, err := s.Create(t.Context(), newTestRule(""))
	fixture.RequireNoError(t, err)
	f.SetColumnReadOnly(rulesTable, "requests")
	after := before.Rule
	after.Limit = 5
	stored, err := s.Update(t.Context(), before.Rule, after)
	mismatchErr, isMismatch := errors.AsType[*FieldMismatchError](err)
	if !isMismatch || mismatchErr.Mismatches[0] != (FieldMismatch{"requests_per_hour", "5", "100"}) ||
		stored.Limit != 100 {
		t.Errorf("Update() = %v, %v, expected limit 100 and a mismatch in requests_per_hour", stored, err)
	}
}

func TestResetCounts_FailedWrite_RestoresOrReportsLimit(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	id := f.AddRule(row{"requests": "2"})
	f.InjectFault(http.MethodPatch, rulesTable, 1, simulator.AfterCommit(simulator.DropConnection))
	_, err := newTestStore(f).ResetCounts(t.Context(), id)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "the limit", f.ListRows(rulesTable, row{"sys_id": id})[0]["requests"], "2")

	f.InjectFault(http.MethodPatch, rulesTable, 1, simulator.PassThrough)
	f.InjectFault(http.MethodPatch, rulesTable, simulator.Always, simulator.RespondStatus(http.StatusBadRequest))
	_, err = newTestStore(f).ResetCounts(t.Context(), id)
	if restoreErr, ok := errors.AsType[*RestoreError](
		err,
	); !ok || restoreErr.TemporaryLimit != 3 ||
		restoreErr.Rule.Limit != 2 {
		t.Errorf("ResetCounts() error = %v, expected a RestoreError from 3 to 2", err)
	}
}
