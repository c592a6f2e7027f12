package servicenow

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// limitReads adds a rule that limits the service account's reads of the rules table, and returns its sys_id.
func (env *testEnv) limitReads(limit string) string {
	return env.AddRule(simulator.Row{
		"name":         "Limit reads",
		"api_resource": "GET /now/v2/table/{tableName}",
		"table":        simulator.RulesTable,
		"requests":     limit,
		"type":         "User",
		"user":         env.FindID(simulator.UsersTable, simulator.ServiceAccount),
	})
}

func TestClient_TransientFailures_AreRetried(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	env.config.Policy.MaxAttempts, env.config.Policy.RequestTimeout = 20, 3*time.Second
	faults := []simulator.Fault{
		simulator.TruncateJSON, simulator.TruncateBody, simulator.RespondPartialResult, simulator.RespondAccepted,
		simulator.DropConnection, simulator.NeverRespond, simulator.RespondQueueFull,
		simulator.RespondWith(simulator.NewErrorResponse(409, "Conflict", "Deadlock found, try again")),
	}
	for _, status := range []int{408, 425, 500, 502, 503, 504} {
		faults = append(faults, simulator.RespondStatus(status))
	}
	for _, fault := range faults {
		env.InjectFault("", "", 1, fault)
	}
	ids, _, err := env.scanIDs(env.newClient(), rulesTable)
	requireNoError(t, err)
	assertEqual(t, "row count", len(ids), simulator.BuiltInRuleCount)
	env.assertRequestCount(len(faults) + 1)
}

func TestClient_PersistentFailure_ReportsCause(t *testing.T) {
	emptyObject := simulator.RespondWith(simulator.Response{Status: http.StatusOK, Body: []byte("{}")})
	for phrase, c := range map[string]struct {
		fault        simulator.Fault
		requestCount int
	}{
		"was truncated":                                      {simulator.TruncateJSON, 3},
		"was partial: Transaction cancelled":                 {simulator.RespondPartialResult, 3},
		"202 Accepted":                                       {simulator.RespondAccepted, 3},
		"did not contain the expected result":                {emptyObject, 3},
		"request failed after attempt 3":                     {simulator.RespondStatus(503), 3},
		"request queue was full":                             {simulator.RespondQueueFull, 3},
		"the instance is hibernating":                        {simulator.RespondHibernating, 1},
		"404 Not Found":                                      {simulator.RespondStatus(404), 1},
		"/login_with_sso.do, and redirects are not followed": {simulator.RedirectToSSO, 1},
	} {
		t.Run(phrase, func(t *testing.T) {
			env := newTestEnv(t, simulator.Options{})
			env.config.Policy.MaxAttempts = 3
			env.InjectFault("", "", simulator.Always, c.fault)
			assertErrorContains(t, env.readRule(env.newClient()), phrase)
			env.assertRequestCount(c.requestCount)
		})
	}
}

func TestClient_GatewayError_ReportsBody(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404} {
		for body, excerpt := range map[string]string{"": EmptyBody, `{"message":"No X-Tenant"}`: "No X-Tenant"} {
			t.Run(fmt.Sprint(status, excerpt), func(t *testing.T) {
				env := newTestEnv(t, simulator.Options{})
				env.InjectFault(
					"",
					"",
					1,
					simulator.RespondWith(simulator.Response{Status: status, Body: []byte(body)}),
				)
				assertErrorContains(t, env.readRule(env.newClient()), nonInstanceFormat, excerpt)
			})
		}
	}
	t.Run("429", func(t *testing.T) {
		env := newTestEnv(t, simulator.Options{})
		env.InjectFault("", "", 1, simulator.RespondWith(
			simulator.Response{Status: 429, Header: http.Header{"Retry-After": {"5000"}}, Body: []byte("Slow down")}))
		assertErrorContains(t, env.readRule(env.newClient()), "a gateway applied its own rate limit: Slow down")
	})
}

func TestClient_ResponseExceedsLimit_IsNotRetried(t *testing.T) {
	for name, quirks := range map[string]simulator.Quirks{"plain": {}, "compressed": {GzipsResponses: true}} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Options{Quirks: quirks})
			env.config.Policy.MaxResponseBytes = 1500
			_, _, err := env.scanIDs(env.newClient(), rulesTable)
			assertErrorContains(t, err, "larger than 1500 bytes")
			env.assertRequestCount(1)
		})
	}
}

func TestClient_QuotaResetAfterMaxWait_FailsImmediately(t *testing.T) {
	env := newTestEnv(t, simulator.Options{Now: simulator.NewClock(time.Date(2030, 1, 1, 8, 30, 0, 0, time.UTC)).Now})
	env.config.Policy.MaxWait = 10 * time.Minute
	id, client := env.limitReads("1"), env.newClient()
	requireNoError(t, env.readRule(client))
	err := env.readRule(client)
	assertErrorContains(t, err, "under rate limit rule "+id, "(limit 1 per hour) until 2030-01-01T09:00:00Z")
	assertEqual(t, "retry delay", requireErrorType[*throttle.MaxWaitError](t, err).Wait, 30*time.Minute)
	env.assertRequestCount(2)
}

func TestClient_AdaptiveThrottling_AvoidsViolations(t *testing.T) {
	env := newTestEnv(t, simulator.Options{Window: 2 * time.Second, SendsRemainingHeader: true})
	env.config.Policy.Adaptive, env.config.Policy.MaxConcurrent = true, 1
	env.limitReads("2")
	requireNoError(t, env.readConcurrently(env.newClient(), 5))
	assertEqual(t, "violations", env.DrainTraffic().ViolationCount, 0)
}

func TestClient_ConcurrentRequests_RespectLimitAndReuseSessions(t *testing.T) {
	env := newTestEnv(t, simulator.Options{Latency: 20 * time.Millisecond})
	env.config.Policy.MaxConcurrent = 3
	requireNoError(t, env.readConcurrently(env.newClient(), 30))
	if traffic := env.DrainTraffic(); traffic.MaxInFlight > 3 || traffic.SessionCount > 3 ||
		traffic.SharedSessionCount > 0 {
		t.Errorf("in-flight requests, sessions, shared sessions = %d, %d, %d; expected at most 3, 3, 0",
			traffic.MaxInFlight, traffic.SessionCount, traffic.SharedSessionCount)
	}
}

func TestClient_EchoedSessionCookie_IsRedacted(t *testing.T) {
	env := newTestEnv(t, simulator.Options{})
	client := env.newClient()
	requireNoError(t, env.readRule(client))
	env.InjectFault("", "", 1, func(x *simulator.Exchange) {
		x.Send(simulator.NewErrorResponse(http.StatusBadRequest, "Invalid", fmt.Sprint(x.Header())))
	})
	assertErrorContains(t, env.readRule(client), "JSESSIONID=[redacted]")
}

func TestCountByGroup_UnreadableFieldRejected_IsDenied(t *testing.T) {
	env := newTestEnv(t, simulator.Options{UnreadableAggregateFieldIs400: true})
	env.HideColumn(simulator.RulesTable, "sys_created_on", nil)
	_, err := env.newClient().CountByGroup(t.Context(), simulator.RulesTable, Query{}, "sys_created_on", "type")
	assertErrorContains(t, err, "400 Bad Request", "Invalid sysparm_min_fields parameter")
	assertEqual(t, "IsDenied()", IsDenied(err), true)
	env.assertRequestCount(1)
}
