package access

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

type row = simulator.Row

// newSeededInstance returns an instance with the rows that every check needs.
func newSeededInstance(t *testing.T, quirks simulator.Quirks) *fixture.Instance {
	t.Helper()
	f := fixture.New(t, quirks)
	f.AddRow(simulator.ViewsTable, row{"name": "problem_sla"})
	f.AddRule(row{"type": "User", "user": f.UserID("itil"), "requests": "1"})
	f.AddRule(row{"type": "Role", "role": f.FindID(simulator.RolesTable, "itil"), "table": simulator.UsersTable})
	f.SimulateRequests("itil", "incident", 9)
	f.SimulateRequests("itil", simulator.UsersTable, 1)
	return f
}

// runChecks runs the checks, asserts their request count, and returns their names by status.
func runChecks(t *testing.T, f *fixture.Instance) (names map[Status]string, isReady bool) {
	t.Helper()
	source := lookup.NewSource(f.NewClient())
	users := directory.New(source)
	f.DrainTraffic()
	checks, err := Checker{source.Client(), users}.Run(t.Context())
	fixture.RequireNoError(t, err)
	traffic := f.DrainTraffic()
	if requests := len(traffic.Requests); requests > 30 || requests != len(traffic.Filter(http.MethodGet, "")) {
		t.Errorf("Run() made %d requests, expected at most 30, all GET", requests)
	}
	if traffic.RowCount > 5*maxSampleSize {
		t.Errorf("Run() read %d rows, expected at most %d", traffic.RowCount, 5*maxSampleSize)
	}
	names = map[Status]string{}
	for _, check := range checks {
		names[check.Status] = strings.TrimPrefix(names[check.Status]+"; "+check.Name, "; ")
		fixture.AssertEqual(t, check.Name+" has a fix", check.Fix != "", check.Status != OK)
	}
	return names, IsReady(checks)
}

func TestRun_HealthyInstanceInAnyZone_PassesAllTestableChecks(t *testing.T) {
	for _, hours := range []int{0, -12, 14} {
		t.Run(fmt.Sprint("UTC offset ", hours), func(t *testing.T) {
			names, isReady := runChecks(
				t,
				newSeededInstance(t, simulator.Quirks{QueryZone: time.FixedZone("", hours*3600)}),
			)
			fixture.AssertEqual(t, "failed", names[Failed], "")
			fixture.AssertEqual(t, "untested", names[Untested], "sys_rate_limit_rules: write; Security data filters")
			fixture.AssertEqual(t, "ready", isReady, true)
		})
	}
}

func TestRun_EmptyTable_IsUntested(t *testing.T) {
	names, isReady := runChecks(t, fixture.New(t, simulator.Quirks{}))
	for _, aspect := range []string{"columns", "hidden rows", "query_range on sys_id", "query_range on count_start"} {
		fixture.AssertEqual(
			t,
			aspect+" is untested",
			strings.Contains(names[Untested], simulator.CountsTable+": "+aspect),
			true,
		)
	}
	fixture.AssertEqual(t, "ready", isReady, true)
}

func TestRun_RuleForDeletedRole_IsNotAnUnreadableColumn(t *testing.T) {
	f := fixture.New(t, simulator.Quirks{})
	f.AddRule(row{"type": "Role", "role": "deleted"})
	names, _ := runChecks(t, f)
	fixture.AssertEqual(t, "failed", names[Failed], "")

	f.HideColumn(simulator.RolesTable, "name", nil)
	names, _ = runChecks(t, f)
	fixture.AssertEqual(
		t,
		"the name has failed",
		strings.Contains(names[Failed], simulator.RulesTable+": column role.name"),
		true,
	)
}

func TestRun_MissingPermission_FailsItsOwnCheck(t *testing.T) {
	type instance = *fixture.Instance
	isLast := func(f instance, table string) func(row) bool {
		rows := f.ListRows(table, nil)
		return func(r row) bool { return r.ID() == rows[len(rows)-1].ID() }
	}
	for expectedFailures, test := range map[string]struct {
		quirks  simulator.Quirks
		setUp   func(instance)
		isReady bool
	}{
		"sys_rate_limit_rules: read": {setUp: func(f instance) { f.DenyAccess(simulator.RulesTable) }},
		"sys_user_has_role: read":    {setUp: func(f instance) { f.DenyAccess(simulator.GrantsTable) }},
		"sys_user_has_role: columns": {setUp: func(f instance) { f.HideColumn(simulator.GrantsTable, "state", nil) }},
		"sys_user_role: hidden rows": {isReady: true, setUp: func(f instance) {
			f.AddRow(simulator.RolesTable, row{"name": "unused"})
			f.HideRows(simulator.RolesTable, func(r row) bool { return r["name"] == "unused" })
		}},
		"sys_rate_limit_violations: hidden rows": {setUp: func(f instance) {
			f.HideRows(simulator.ViolationsTable, isLast(f, simulator.ViolationsTable))
		}},
		"sys_rate_limit_count: query_range on sys_id": {setUp: func(f instance) {
			f.DenyRangeQueries(simulator.CountsTable,
				"sys_id")
		}},
		"sys_rate_limit_count: query_range on count_start": {
			quirks: simulator.Quirks{DeniedRangeIs403: true}, isReady: true,
			setUp: func(f instance) { f.DenyRangeQueries(simulator.CountsTable, "count_start") },
		},
		"sys_db_view: read; API catalogue; Aggregate API": {isReady: true, setUp: func(f instance) {
			f.DenyAccess(simulator.ViewsTable, simulator.CatalogueAPI, simulator.AggregateAPI)
		}},
		"X-Total-Count": {quirks: simulator.Quirks{OmitsTotalCount: true}, isReady: true, setUp: func(instance) {}},
		"Aggregate API; X-Total-Count": {
			quirks: simulator.Quirks{OmitsTotalCount: true},
			setUp:  func(f instance) { f.DenyAccess(simulator.AggregateAPI) },
		},
		"Rate limits on the account itself": {isReady: true, setUp: func(f instance) {
			f.AddRule(row{"type": "Role", "role": f.FindID(simulator.RolesTable, "rate_limit_admin"),
				"table": simulator.CountsTable})
		}},
		"sys_user_has_role: hidden rows; sys_rate_limit_count: hidden rows; X-Total-Count": {
			quirks: simulator.Quirks{OmitsTotalCount: true, AggregatesHiddenRows: true},
			setUp: func(f instance) {
				for _, table := range []string{simulator.GrantsTable, simulator.CountsTable} {
					f.HideRows(table, func(row) bool { return true })
				}
			},
		},
	} {
		t.Run(expectedFailures, func(t *testing.T) {
			f := newSeededInstance(t, test.quirks)
			test.setUp(f)
			names, isReady := runChecks(t, f)
			fixture.AssertEqual(t, "failed", names[Failed], expectedFailures)
			fixture.AssertEqual(t, "ready", isReady, test.isReady)
		})
	}
}

func TestRun_RequestError_IsNeitherDenialNorPass(t *testing.T) {
	f := newSeededInstance(t, simulator.Quirks{})
	f.InjectFault("", simulator.UsersTable, simulator.Always, simulator.RespondRateLimited("rule", "3000"))
	names, isReady := runChecks(t, f)
	fixture.AssertEqual(t, "failed", names[Failed], "Rate limits on the account itself")
	fixture.AssertEqual(t, "ready", isReady, false)

	f.ClearFaults()
	f.InjectFault("", simulator.CountsTable, simulator.Always, simulator.RespondStatus(http.StatusBadGateway))
	source := lookup.NewSource(f.NewClient())
	_, err := Checker{source.Client(), directory.New(source)}.Run(t.Context())
	fixture.AssertEqual(t, "a 502 is an error", servicenow.HasStatus(err, http.StatusBadGateway), true)
}

func TestRun_OnlyOwnUserVisible_IsNotReady(t *testing.T) {
	f := newSeededInstance(t, simulator.Quirks{OmitsTotalCount: true})
	f.HideRows(simulator.UsersTable, func(user row) bool { return user["user_name"] != simulator.ServiceAccount })
	names, isReady := runChecks(t, f)
	fixture.AssertEqual(t, "users are hidden", strings.Contains(names[Failed], "sys_user: hidden rows"), true)
	fixture.AssertEqual(t, "ready", isReady, false)
}

func TestRun_LargeTables_SamplesFewRowsAndFindsOwnLimit(t *testing.T) {
	f := newSeededInstance(t, simulator.Quirks{})
	for i := range 5100 {
		f.AddRow(simulator.GrantsTable, row{"user": fmt.Sprint("user", i), "role": "role", "state": "active"})
	}
	for i := range 300 {
		f.AddRule(row{"table": fmt.Sprint("u_", i)})
	}
	f.DenyAggregate(simulator.GrantsTable)
	names, isReady := runChecks(t, f)
	fixture.AssertEqual(t, "failed", names[Failed], "")
	fixture.AssertEqual(t, "own limit passed", strings.Contains(names[OK], "Rate limits on the account itself"), true)
	fixture.AssertEqual(t, "ready", isReady, true)

	f.AddRule(row{"sys_id": strings.Repeat("f", 32), "table": simulator.CountsTable})
	names, _ = runChecks(t, f)
	fixture.AssertEqual(t, "failed", names[Failed], "Rate limits on the account itself")
}

func TestRun_AggregateAPIDeniedOnOneTable_NamesTableAndReportView(t *testing.T) {
	f := newSeededInstance(t, simulator.Quirks{})
	f.DenyAggregate(simulator.ViolationsTable)
	source := lookup.NewSource(f.NewClient())
	checks, err := Checker{source.Client(), directory.New(source)}.Run(t.Context())
	fixture.RequireNoError(t, err)
	fixture.AssertEqual(t, "ready", IsReady(checks), true)
	failed := slices.DeleteFunc(checks, func(c Check) bool { return c.Status != Failed })
	if len(failed) != 1 ||
		!strings.Contains(failed[0].Fix, "on sys_rate_limit_violations. It checks each table's report_view") {
		t.Errorf("failed checks = %v, expected one that names the table and report_view", failed)
	}
}
