package traffic

import (
	"fmt"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const incidents = "GET /now/v2/table/incident"

var allUsers = ratelimit.AffectedUsers{Unbounded: true}

func findPeakRequests(snapshots []*usage.TrafficSnapshot, userID string) (peak int64) {
	for _, snapshot := range snapshots {
		peak = max(peak, snapshot.Demand[incidents][userID].Peak().Requests)
	}
	return peak
}

func TestGetSnapshots_ViolationsWithoutCounts_SameDemandOnEveryInstanceKind(t *testing.T) {
	forEachInstanceKind(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		rule, user := f.AddRule(row{"requests": "50"}), f.UserID("itil")
		for i := range 90 {
			f.AddViolation(rule, user, noon.Add(-96*time.Hour+time.Duration(2*i)*time.Minute))
		}
		f.AddCount(rule, user, noon, 52)
		f.AddViolation(rule, user, noon.Add(time.Minute))
		snapshots, err := newTestReader(f).GetSnapshots(t.Context(), []string{incidents}, allUsers)
		fixture.RequireNoError(t, err)
		fixture.AssertEqual(t, "demand", findPeakRequests(snapshots, user), 50+90/3)
	})
}

func TestGetSnapshots_NoViolations_OneRequestPerTable(t *testing.T) {
	for _, rules := range []int{1, 100, 400} {
		f := fixture.New(t, simulator.Quirks{})
		for i := range rules {
			f.AddCount(f.AddRule(row{"type": "User", "user": fmt.Sprint(i)}), fmt.Sprint(i), noon, 5)
		}
		r := newTestReader(f)
		traffic := f.CaptureTraffic(func() {
			for range 2 {
				snapshots, err := r.GetSnapshots(t.Context(), []string{incidents}, allUsers)
				fixture.RequireNoError(t, err)
				fixture.AssertEqual(t, "demand", findPeakRequests(snapshots, "0"), 5)
			}
		})
		fixture.AssertEqual(t, "reads of counts", len(traffic.Filter("", simulator.CountsTable)), 1)
		fixture.AssertEqual(t, "reads of violations", len(traffic.Filter("", simulator.ViolationsTable)), 1)
	}
}

func TestGetSnapshots_HiddenRowsOnOtherEndpoint_Succeeds(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	for i := range 400 {
		f.AddCount(f.AddRule(row{"type": "User", "user": fmt.Sprint(i)}), fmt.Sprint(i), noon, 5)
	}
	otherRuleID := f.AddRule(row{"table": "problem"})
	f.AddCount(otherRuleID, "0", noon, 9)
	f.HideRows(simulator.CountsTable, func(r row) bool { return r["rate_limit_rule"] == otherRuleID })
	snapshots, err := newTestReader(f).GetSnapshots(t.Context(), []string{incidents}, allUsers)
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "demand", findPeakRequests(snapshots, "399"), 5)
}

func TestSnapshotAffectedDemand_ViolationsThrottled_ReturnsCounts(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	for _, user := range []string{"itil", "admin"} {
		f.AddCount(f.AddRule(row{"type": "User", "user": f.UserID(user)}), f.UserID(user), noon, 80)
	}
	f.InjectFault("", simulator.ViolationsTable, simulator.Always, simulator.RespondRateLimited("rule", "3000"))
	r := newTestReader(f)
	actual, err := r.rules.ListRulesByEndpoint(t.Context(), incidents)
	fixture.RequireNoError(t, err)
	retained := actual[incidents][0]
	planned := reconcile.Policy{
		Endpoints: []ratelimit.Endpoint{
			retained.Endpoint,
		},
		Limits: []reconcile.Limit{{Audience: retained.Audience, Requests: retained.Limit}},
	}
	erased, err := r.SnapshotAffectedDemand(t.Context(), reconcile.PolicyChange{Planned: planned, Actual: actual})
	deleted := actual[incidents][1].Audience.ID
	if !errs.Is[*servicenow.QuotaError](err) || len(erased[incidents]) != 1 ||
		erased[incidents][deleted].Peak().Requests != 80 {
		t.Errorf("SnapshotAffectedDemand() = %v, %v, expected one peak of 80 and a QuotaError", erased, err)
	}
}
