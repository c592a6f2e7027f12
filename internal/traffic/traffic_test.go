package traffic

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // time zones independent of the host

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

type row = simulator.Row

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// newTestReader returns a Reader with empty caches.
func newTestReader(f *fixture.Instance) *Reader {
	source := lookup.NewSource(f.NewClient())
	names := directory.New(source)
	return New(source, store.New(source, names, ""), names, func(context.Context, error) {})
}

// forEachInstanceKind runs check for each combination of query time zone and access restriction.
func forEachInstanceKind(t *testing.T, check func(*testing.T, *fixture.Instance)) {
	t.Helper()
	for _, offset := range []time.Duration{
		0, -8 * time.Hour, 9 * time.Hour, 345 * time.Minute, -12 * time.Hour, 14 * time.Hour,
	} {
		for access, restrict := range map[string]func(*fixture.Instance){
			"all access":       func(*fixture.Instance) {},
			"no Aggregate API": func(f *fixture.Instance) { f.DenyAccess(simulator.AggregateAPI) },
			"no query_range": func(f *fixture.Instance) {
				f.DenyRangeQueries(simulator.ViolationsTable, "sys_created_on")
				f.DenyRangeQueries(simulator.CountsTable, "count_start")
			},
		} {
			t.Run(fmt.Sprint(offset, ", ", access), func(t *testing.T) {
				f := fixture.New(t, simulator.Quirks{QueryZone: time.FixedZone("", int(offset.Seconds()))})
				f.PageSize = 20
				restrict(f)
				check(t, f)
			})
		}
	}
}

func sumViolations(found Violations) (sum int64) {
	for _, total := range found.Totals {
		sum += total.Count
	}
	return sum
}

func TestListViolations_EveryInstanceKind_IsExact(t *testing.T) {
	forEachInstanceKind(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		for i := range 200 {
			f.AddViolation("rule", f.UserID("itil"), noon.Add(-time.Duration(i)*10*time.Minute))
		}
		for since, expected := range map[time.Time]int64{{}: 200, noon.Add(-time.Hour): 7, noon.Add(time.Second): 0} {
			found, err := newTestReader(f).ListViolations(t.Context(), Filter{Since: since}, 3)
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, fmt.Sprint("violations since ", since), sumViolations(found), expected)
			fixture.AssertEqual(t, "violations listed", int64(len(found.Newest)), min(expected, 3))
			for i, violation := range found.Newest {
				fixture.AssertEqual(
					t,
					"a newest violation",
					violation.OccurredAt,
					noon.Add(-time.Duration(i)*10*time.Minute),
				)
			}
		}
	})
}

func TestReadTraffic_EveryInstanceKind_IsExact(t *testing.T) {
	forEachInstanceKind(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		rule, user := f.AddRule(row{"requests": "50"}), f.UserID("itil")
		for hours := range 24 {
			hour := noon.Add(-time.Duration(hours) * time.Hour)
			f.AddCount(rule, user, hour, 52)
			for minute := range 2 * hours {
				f.AddViolation(rule, user, hour.Add(time.Duration(minute)*time.Minute))
			}
		}
		// The 09:00 hour has six violations, one of them at or after 09:05.
		traffic, err := newTestReader(f).ReadTraffic(t.Context(), Filter{Since: noon.Add(-175 * time.Minute)})
		fixture.RequireNoError(t, err)
		usage := traffic.SummarizeByRule()[rule]
		fixture.AssertEqual(t, "hours", len(traffic.Counts.Hours()), 4)
		fixture.AssertEqual(t, "violations", usage.Violations, 1+4+2)
		fixture.AssertEqual(t, "peak demand", usage.PeakDemand, 56)
	})
}

func TestReadTraffic_AcrossDSTChange_IsExact(t *testing.T) {
	for _, name := range []string{"America/New_York", "Atlantic/Azores", "Europe/London"} {
		zone, err := time.LoadLocation(name)
		fixture.RequireNoError(t, err)
		_, change := noon.In(zone).ZoneBounds()
		f := fixture.New(t, simulator.Quirks{QueryZone: zone})
		f.PageSize = 10
		for hours := -12; hours < 12; hours++ {
			at := change.Add(time.Duration(hours) * time.Hour)
			f.AddCount("rule", "user", at, 1)
			f.AddViolation("rule", "user", at)
		}
		traffic, err := newTestReader(f).ReadTraffic(t.Context(), Filter{Since: change.Add(-5 * time.Hour)})
		fixture.RequireNoError(t, err)
		fixture.AssertEqual(t, "hours in "+name, len(traffic.Counts.Hours()), 17)
		fixture.AssertEqual(t, "violations in "+name, traffic.SummarizeByRule()["rule"].Violations, 17)
	}
}

func TestReadTraffic_DSTShiftsQueryOntoEmptyHour_IsExact(t *testing.T) {
	for _, name := range []string{"America/New_York", "Australia/Sydney", "Europe/London"} {
		zone, err := time.LoadLocation(name)
		fixture.RequireNoError(t, err)
		_, change := noon.In(zone).ZoneBounds()
		f := fixture.New(t, simulator.Quirks{QueryZone: zone})
		f.PageSize = 10
		rule := f.AddRule(row{"requests": "50"})
		f.AddViolation(rule, "user", change.Add(-72*time.Hour))
		for hour, violations := range map[time.Time]int{change.Add(-4 * time.Hour): 120, change.Add(3 * time.Hour): 5} {
			f.AddCount(rule, "user", hour, 52)
			for range violations {
				f.AddViolation(rule, "user", hour.Add(time.Minute))
			}
		}
		traffic, err := newTestReader(f).ReadTraffic(t.Context(), Filter{})
		fixture.RequireNoError(t, err)
		fixture.AssertEqual(t, "peak demand in "+name, traffic.SummarizeByRule()[rule].PeakDemand, 170)
	}
}

func TestListViolations_AggregateAPI_MakesFiveRequests(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	for i := range 50 {
		user := f.AddUser(fmt.Sprint("svc_", i))
		for range 100 {
			f.AddViolation("rule", user, noon.Add(time.Duration(i)*time.Minute))
		}
	}
	traffic := f.CaptureTraffic(func() {
		found, err := newTestReader(f).ListViolations(t.Context(), Filter{Since: noon.Add(time.Minute)}, 1)
		fixture.RequireNoError(t, err)
		fixture.AssertEqual(t, "violations", sumViolations(found), 4900)
	})
	fixture.AssertEqual(t, "requests", len(traffic.Requests), 5)
}

func TestReadCounts_TooManyRows_FailsEarlyUnlessSinceNarrows(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.PageSize = 10
	for i := range 240 {
		f.AddCount("rule", fmt.Sprint(i/24), noon.Add(-time.Duration(i%24)*time.Hour), 1)
	}
	for since, expectedRequests := range map[time.Time]int{{}: 1, noon.Add(-20 * time.Hour): 3} {
		traffic := f.CaptureTraffic(func() {
			_, err := newTestReader(f).readCounts(t.Context(), 100, Filter{Since: since})
			fixture.AssertEqual(t, "is TooManyRowsError", errs.Is[*servicenow.TooManyRowsError](err), true)
		})
		fixture.AssertEqual(t, "requests", len(traffic.Requests), expectedRequests)
	}
	counts, err := newTestReader(f).readCounts(t.Context(), 100, Filter{Since: noon.Add(-9 * time.Hour)})
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "counts", len(counts.Sorted()), 100)
}

func TestListViolations_AggregateUnavailable_ScansRows(t *testing.T) {
	for name, c := range map[string]struct {
		quirks simulator.Quirks
		status int
	}{
		"Aggregate API returns 401": {status: http.StatusUnauthorized},
		"no X-Total-Count":          {quirks: simulator.Quirks{OmitsTotalCount: true}},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture.New(t, c.quirks)
			f.PageSize = 4
			if c.status != 0 {
				f.InjectFault("", simulator.AggregateAPI, simulator.Always, simulator.RespondStatus(c.status))
			}
			for minute := range 30 {
				f.AddViolation("rule", f.UserID("itil"), noon.Add(time.Duration(minute)*time.Minute))
			}
			found, err := newTestReader(f).ListViolations(t.Context(), Filter{Since: noon.Add(5 * time.Minute)}, 6)
			fixture.RequireNoError(t, err)
			fixture.AssertEqual(t, "violation count", sumViolations(found), 25)
			fixture.AssertEqual(t, "listed rows", len(found.Newest), 6)
			fixture.AssertEqual(t, "newest time", found.Newest[0].OccurredAt, noon.Add(29*time.Minute))
		})
	}
}

func TestReader_UnreadableTraffic_ReturnsError(t *testing.T) {
	for cause, restrict := range map[string]func(f *fixture.Instance, table string){
		"403 Forbidden": func(f *fixture.Instance, table string) { f.DenyAccess(table) },
		"rows":          func(f *fixture.Instance, table string) { f.HideRows(table, func(row) bool { return true }) },
		"column user":   func(f *fixture.Instance, table string) { f.HideColumn(table, "user", nil) },
	} {
		t.Run(cause, func(t *testing.T) {
			f := fixture.New(t, simulator.Quirks{})
			f.AddCount("rule", "user", noon, 5)
			f.AddViolation("rule", "user", noon)
			restrict(f, simulator.CountsTable)
			restrict(f, simulator.ViolationsTable)
			filter := Filter{UserIDs: NewIDSet("user")}
			if _, err := newTestReader(f).ListCounts(t.Context(), filter); !strings.Contains(fmt.Sprint(err), cause) {
				t.Errorf("ListCounts() error = %v, expected it to contain %q", err, cause)
			}
			_, err := newTestReader(f).ListViolations(t.Context(), filter, 1)
			if !strings.Contains(fmt.Sprint(err), cause) {
				t.Errorf("ListViolations() error = %v, expected it to contain %q", err, cause)
			}
		})
	}
}

func TestResolveFilterPrincipal_UsersUnreadable_RequiresReferenceInOtherTable(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.DenyAccess(simulator.UsersTable, simulator.GrantsTable)
	f.AddCount(f.AddRule(row{}), f.UserID("itil"), noon, 5)
	reader := newTestReader(f)

	user, err := reader.ResolveFilterPrincipal(t.Context(), ratelimit.SingleUser, f.UserID("itil"))
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "user sys_id", user.ID, f.UserID("itil"))

	_, err = reader.ResolveFilterPrincipal(t.Context(), ratelimit.SingleUser, "0123456789abcdef0123456789abcdef")
	notFound, ok := errors.AsType[*ratelimit.NotFoundError](err)
	if !ok || !notFound.MayBeHidden {
		t.Errorf("ResolveFilterPrincipal(unreferenced) error = %v, expected a NotFoundError with MayBeHidden", err)
	}
}

func TestReadTraffic_Until_IsExactOnEveryInstanceKind(t *testing.T) {
	forEachInstanceKind(t, func(t *testing.T, f *fixture.Instance) {
		t.Helper()
		rule, user := f.AddRule(row{"requests": "50"}), f.UserID("itil")
		for hours := range 10 {
			hour := noon.Add(time.Duration(hours) * time.Hour)
			f.AddCount(rule, user, hour, 50)
			for minute := range 2 * hours {
				f.AddViolation(rule, user, hour.Add(time.Duration(minute)*time.Minute))
			}
		}
		// The 15:00 hour has six violations, five of them before 15:05.
		traffic, err := newTestReader(f).ReadTraffic(t.Context(), Filter{Until: noon.Add(185 * time.Minute)})
		fixture.RequireNoError(t, err)
		summary := traffic.SummarizeByRule()[rule]
		fixture.AssertEqual(t, "hours", len(traffic.Counts.Hours()), 4)
		fixture.AssertEqual(t, "violations", summary.Violations, 2+4+5)
		fixture.AssertEqual(t, "peak demand", summary.PeakDemand, 56)
	})
}
