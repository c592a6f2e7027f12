package policy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var purgeByAgeQuirks = simulator.Quirks{Retention: simulator.PurgeByAge, DeletesTrafficWithRule: true}

func TestErasedDemand_WriteErasesCounts_GateUsesThemFor14Days(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		first, second, reduction limits
		requestCount             int
	}{
		"entry removed":     {limits{"*": 1000, "itil": 1000}, limits{"*": 1000}, limits{"*": 100}, 800},
		"limit increased":   {limits{"*": 1000}, limits{"*": 2000}, limits{"*": 100}, 800},
		"increase reverted": {limits{"*": 500}, limits{"*": 2040}, limits{"*": 500}, 1700},
		"last rule deleted": {limits{"*": 1000}, nil, limits{"*": 100}, 800},
	} {
		t.Run(name, func(t *testing.T) {
			quirks := purgeByAgeQuirks
			quirks.ExcludesViolationsFromCounts = true
			env := newTestEnv(t, quirks)
			resource := env.create(newConfig(test.first))
			env.SimulateRequests("itil", "incident", test.requestCount)
			resource.apply(newConfig(test.second)).requireSuccess()
			resource.assertEmptyPlan(newConfig(test.second))

			env.clock.Advance(13 * usage.Day)
			resource.apply(newConfig(test.second)).requireSuccess()
			resource.plan(newConfig(test.reduction)).requireFailure().
				assertTableRow(fmt.Sprint("itil ", incidents, " ", test.requestCount))
			env.clock.Advance(2 * usage.Day)
			resource.plan(newConfig(test.reduction)).requireSuccess()
		})
	}
}

func TestErasedDemand_FailedApply_IsSaved(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000, "admin": 5}))
	env.SimulateRequests("itil", "incident", 800)
	env.failWrites(http.MethodDelete, http.StatusBadRequest)
	resource.apply(newConfig(limits{"*": 2000})).requireFailure("wrote 1 of 2")
	resource.plan(newConfig(limits{"*": 100, "admin": 5})).requireFailure().assertTableRow("itil " + incidents + " 800")
}

func TestErasedDemand_ViolationsRateLimited_IncreaseWarnsAndSavesCounts(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000}))
	env.SimulateRequests("itil", "incident", 800)
	env.InjectFault("", simulator.ViolationsTable, simulator.Always, simulator.RespondRateLimited("rule", "1"))
	traffic := env.CaptureTraffic(func() {
		resource.apply(newConfig(limits{"*": 2000})).requireSuccess("Unable to save the traffic", "is exhausted")
	})
	fixture.AssertEqual(t, "requests for violations", len(traffic.Filter("", simulator.ViolationsTable)), 1)
	env.ClearFaults()
	resource.plan(newConfig(limits{"*": 100})).requireFailure().assertTableRow("itil " + incidents + " 800")
}

var erasedAt = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)

// newDemand returns the demand on incidents at erasedAt, with one user for each of peaks.
func newDemand(peaks ...int64) usage.Demand {
	demand := usage.Demand{}
	for i, peak := range peaks {
		user := ratelimit.Principal{ID: fmt.Sprintf("%032x", i+1)}
		demand.Add(incidents, usage.Peak{User: user, Hour: erasedAt, Requests: peak})
	}
	return demand
}

// mergeAndListPeaks merges each of additions into an empty ErasedDemand at now, and returns its peaks in sorted order.
func mergeAndListPeaks(t *testing.T, now time.Time, additions ...usage.Demand) []int64 {
	t.Helper()
	var erased ErasedDemand
	for _, added := range additions {
		var err error
		erased, err = erased.merge(added, erasedAt)
		fixture.RequireNoError(t, err)
	}
	demand, err := erased.decode(now)
	fixture.RequireNoError(t, err)
	var peaks []int64
	for _, user := range demand.All() {
		peaks = append(peaks, user.PeakEntry().Requests)
	}
	slices.Sort(peaks)
	return peaks
}

func TestErasedDemandMerge_SameUserAndHour_KeepsMaximum(t *testing.T) {
	peaks := mergeAndListPeaks(t, erasedAt.Add(erasedRetention), newDemand(800, 5), newDemand(20, 30, 40))
	fixture.AssertEqual(t, "peaks", fmt.Sprint(peaks), "[30 40 800]")
}

func TestErasedDemandMerge_TooManyPairs_DropsLowestPeak(t *testing.T) {
	added := newDemand(append(slices.Repeat([]int64{2}, maxErasedPairs), 1)...)
	peaks := mergeAndListPeaks(t, erasedAt, added)
	fixture.AssertEqual(t, "pair count", len(peaks), maxErasedPairs)
	fixture.AssertEqual(t, "lowest peak", peaks[0], 2)
}

func TestErasedDemandMerge_AllDemandExpired_ReturnsEmpty(t *testing.T) {
	erased, err := ErasedDemand("").merge(newDemand(800), erasedAt)
	fixture.RequireNoError(t, err)
	erased, err = erased.merge(nil, erasedAt.Add(erasedRetention+usage.Day))
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "merge()", erased, "")
}

func TestErasedDemandMerge_CorruptText_ReturnsItUnchangedWithError(t *testing.T) {
	erased, err := ErasedDemand("corrupt").merge(newDemand(800), erasedAt)
	fixture.AssertEqual(t, "merge()", erased, "corrupt")
	if !strings.Contains(fmt.Sprint(err), "private state") || errs.Is[*history.CorruptError](err) {
		t.Errorf("merge() error = %#v, expected one that names the private state and wraps no history error", err)
	}
}
