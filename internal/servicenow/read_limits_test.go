package servicenow

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

var incidentTable = Table{Name: "incident", Columns: []string{"sys_id"}}

// seedIncidents adds count rows and returns the sys_ids of all incidents in ascending order.
func (env *testEnv) seedIncidents(count int) []string {
	for range count {
		env.AddRow(incidentTable.Name, simulator.Row{})
	}
	var ids []string
	for _, row := range env.ListRows(incidentTable.Name, nil) {
		ids = append(ids, row.ID())
	}
	return ids
}

// drainPageSizes returns the sysparm_limit of each request since the last call, with "!" if it skips the count.
func (env *testEnv) drainPageSizes() []string {
	var sizes []string
	for _, request := range env.DrainTraffic().Requests {
		size := request.Query.Get("sysparm_limit")
		if request.Query.Get("sysparm_no_count") == "true" {
			size += "!"
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func (env *testEnv) assertScanVisits(client *Client, expected []string) Coverage {
	env.t.Helper()
	actual, coverage, err := env.scanIDs(client, incidentTable)
	if err != nil || !slices.Equal(actual, expected) {
		env.t.Fatalf(
			"Scan() visited %d rows with error %v, expected each of %d rows once",
			len(actual),
			err,
			len(expected),
		)
	}
	return coverage
}

func TestScan_LargePagesExceedQuota_ReducesPageSizeForThatTable(t *testing.T) {
	env := newTestEnv(t, simulator.Options{MaxRowsWithinQuota: 200})
	ids, client := env.seedIncidents(5100), env.newClient()

	assertEqual(t, "coverage", env.assertScanVisits(client, ids), Coverage{HasTotal: true, Total: len(ids)})
	assertEqual(t, "page sizes", fmt.Sprint(slices.Compact(env.drainPageSizes())), "[5000 1000 200]")

	env.assertScanVisits(client, ids)
	assertEqual(t, "page sizes of the next scan", fmt.Sprint(slices.Compact(env.drainPageSizes())), "[200]")

	_, _, err := env.scanIDs(client, rulesTable)
	requireNoError(t, err)
	assertEqual(t, "page sizes of another table", fmt.Sprint(env.drainPageSizes()), "[5000]")
}

func TestScan_EachKindOfTimeout_ReducesPageSize(t *testing.T) {
	const quotaMessage = "Transaction cancelled: maximum execution time exceeded"
	for name, c := range map[string]struct {
		fault    simulator.Fault
		latency  time.Duration
		expected int
	}{
		"truncated JSON":     {simulator.TruncateJSON, 0, 1000},
		"partial result":     {simulator.RespondPartialResult, 0, 1000},
		"500 for the quota":  {simulator.RespondWith(simulator.NewErrorResponse(500, quotaMessage, "")), 0, 1000},
		"request_timeout":    {simulator.NeverRespond, 0, 1000},
		"slow 504":           {simulator.RespondStatus(http.StatusGatewayTimeout), 30 * time.Second, 1000},
		"immediate 504":      {simulator.RespondStatus(http.StatusGatewayTimeout), 0, 5000},
		"other 500":          {simulator.RespondStatus(http.StatusInternalServerError), 0, 5000},
		"dropped connection": {simulator.DropConnection, 0, 5000},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Options{})
			env.config.Policy.RequestTimeout = 3 * time.Second
			env.InjectFault("", "", 1, func(x *simulator.Exchange) {
				env.clockOffset.Add(int64(c.latency))
				c.fault(x)
			})
			client := env.newClient()
			env.assertScanVisits(client, env.seedIncidents(3))
			assertEqual(t, "TablePageSize()", client.TablePageSize(incidentTable.Name), c.expected)
		})
	}
}

func TestScan_CountExceedsQuota_SkipsCount(t *testing.T) {
	for maxRows, expected := range map[int]string{
		0:   "[5000 1000 200 40 5000!]",
		200: "[5000 1000 200 40 5000! 1000! 200!]",
	} {
		t.Run(strconv.Itoa(maxRows), func(t *testing.T) {
			env := newTestEnv(t, simulator.Options{SlowCountTable: incidentTable.Name, MaxRowsWithinQuota: maxRows})
			ids, client := env.seedIncidents(5100), env.newClient()
			assertEqual(t, "coverage", env.assertScanVisits(client, ids), Coverage{})
			assertEqual(t, "page sizes", fmt.Sprint(slices.Compact(env.drainPageSizes())), expected)
			assertEqual(t, "UncountedTables()", fmt.Sprint(client.UncountedTables()), "[incident]")
		})
	}
}

func TestScan_SeparateTimeouts_NeverSkipCount(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	ids, client := env.seedIncidents(3), env.newClient()
	for range 8 {
		env.InjectFault("", "", 1, simulator.TruncateJSON)
		assertEqual(t, "IsComplete()", env.assertScanVisits(client, ids).IsComplete(), true)
	}
}

func TestScan_AllAttemptsTimeOut_DoesNotRestrictLaterReads(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	ids, client := env.seedIncidents(3), env.newClient()
	env.InjectFault("", "", 10, simulator.TruncateJSON)
	_, _, err := env.scanIDs(client, incidentTable)
	assertErrorContains(t, err, "after attempt 10")
	env.DrainTraffic()
	env.assertScanVisits(client, ids)
	assertEqual(t, "page sizes", fmt.Sprint(env.drainPageSizes()), "[5000]")
}

func TestScan_ReducedPagesWithHiddenRows_CountsThemExactly(t *testing.T) {
	env := newTestEnv(t, simulator.Options{MaxRowsWithinQuota: 200})
	ids := env.seedIncidents(1100)
	env.HideRows(incidentTable.Name, func(row simulator.Row) bool { return row.ID() < ids[450] })
	assertEqual(t, "hidden rows", env.assertScanVisits(env.newClient(), ids[450:]).Hidden, 450)
}

func TestListNewest_LargePagesExceedQuota_ReturnsAllRows(t *testing.T) {
	env := newTestEnv(t, simulator.Options{MaxRowsWithinQuota: 200})
	env.seedIncidents(1100)
	records, _, err := env.newClient().ListNewest(t.Context(), incidentTable, Query{}, 1000)
	requireNoError(t, err)
	assertEqual(t, "row count", len(records), 1000)
}

func TestCountRows_CountExceedsQuota_StopsAfterThreeAttempts(t *testing.T) {
	env := newTestEnv(t, simulator.Options{SlowCountTable: incidentTable.Name})
	_, err := env.newClient().CountRows(t.Context(), incidentTable.Name, Query{})
	assertEqual(t, "IsServerTimeout()", throttle.IsServerTimeout(err), true)
	env.assertRequestCount(3)
}
