package simulator

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

const incidentPath = "/api/now/v2/table/incident"

// startInstance starts an instance whose clock is fixed at 08:30 UTC.
func startInstance(t *testing.T, quirks Quirks) *Instance {
	t.Helper()
	in, err := Start(Options{Quirks: quirks, Now: NewClock(time.Date(2030, 1, 1, 8, 30, 0, 0, time.UTC)).Now})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	return in
}

// sendRequest sends a request as the user itil. The Body that it returns is the response's "result" member.
func (in *Instance) sendRequest(t *testing.T, method, path, body string) Response {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), method, in.URL+path, strings.NewReader(body))
	req.SetBasicAuth("itil", Password)
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	var envelope struct{ Result json.RawMessage }
	_ = json.NewDecoder(response.Body).Decode(&envelope)
	return Response{response.StatusCode, response.Header, envelope.Result}
}

// getTotalCount returns the X-Total-Count of query on table, or "" if the query is rejected.
func (in *Instance) getTotalCount(t *testing.T, table, query string) string {
	t.Helper()
	path := "/api/now/v2/table/" + table + "?sysparm_query=" + url.QueryEscape(query)
	return in.sendRequest(t, http.MethodGet, path, "").Header.Get("X-Total-Count")
}

func assertEqual[T comparable](t *testing.T, description string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s = %v, expected %v", description, actual, expected)
	}
}

func (in *Instance) assertViolationCount(t *testing.T, user string, requestCount, expected int) {
	t.Helper()
	actual, err := in.SendRequests(t.Context(), user, http.MethodGet, incidentPath, requestCount)
	if err != nil || actual != expected {
		t.Errorf("SendRequests(%q, %d) = %d, %v, expected %d", user, requestCount, actual, err, expected)
	}
}

func TestEnforceLimit_DocumentedExample_FollowsPrecedence(t *testing.T) {
	in := startInstance(t, Quirks{CountsPerNode: true})
	in.AddRule(Row{"requests": "1"})
	in.AddRule(Row{"requests": "5", "type": "Role", "role": in.FindID(RolesTable, "import_admin")})
	in.AddRule(Row{"requests": "2", "type": "Role", "role": in.FindID(RolesTable, "itil")})
	userRuleID := in.AddRule(Row{"requests": "3", "type": "User", "user": in.FindID(UsersTable, "itil")})

	for user, limit := range map[string]int{"admin": 1, "import.bot": 5, "abel.tuter": 2, "itil": 3} {
		in.assertViolationCount(t, user, 10, 10-limit)
	}
	counts := in.ListRows(CountsTable, Row{"rate_limit_rule": userRuleID, "request_count": "5"})
	assertEqual(t, "count rows with 5 requests", len(counts), 2)
	header := in.sendRequest(t, http.MethodGet, incidentPath, "").Header
	assertEqual(t, "Retry-After", header.Get("Retry-After"), "1800")
	assertEqual(t, "X-RateLimit-Rule", header.Get("X-RateLimit-Rule"), userRuleID)
	assertEqual(t, "X-RateLimit-Limit", header.Get("X-RateLimit-Limit"), "3")
}

func TestEnforceLimit_ZeroLimit_StatusDependsOnQuirks(t *testing.T) {
	for name, testCase := range map[string]struct {
		quirks   Quirks
		path     string
		expected int
	}{
		"default":            {Quirks{}, incidentPath, 429},
		"ZeroIsUnlimited":    {Quirks{ZeroIsUnlimited: true}, incidentPath, 200},
		"other version":      {Quirks{}, "/api/now/table/incident", 200},
		"VersionsShareRules": {Quirks{VersionsShareRules: true}, "/api/now/table/incident", 429},
	} {
		t.Run(name, func(t *testing.T) {
			in := startInstance(t, testCase.quirks)
			in.AddRule(Row{"requests": "0"})
			assertEqual(t, "status", in.sendRequest(t, http.MethodGet, testCase.path, "").Status, testCase.expected)
		})
	}
}

func TestServeInsert_InvalidValues_AreSilentlyDropped(t *testing.T) {
	in := startInstance(t, Quirks{MaxNameLength: 3})
	response := in.sendRequest(t, http.MethodPost, "/api/now/v2/table/"+RulesTable+"?sysparm_fields=name,type,limit",
		`{"name":"abcdef","type":"Group","limit":"5","api_resource":"GET /x/y"}`)
	assertEqual(t, "inserted row", string(response.Body), `{"name":"abc","type":"All"}`)
}

func TestServeInsert_UniqueAudiences_RejectsDuplicate(t *testing.T) {
	in := startInstance(t, Quirks{UniqueAudiences: true})
	const path, body = "/api/now/v2/table/" + RulesTable, `{"type":"User","user":"u","api_resource":"GET /x/y"}`
	assertEqual(t, "status of the first insert", in.sendRequest(t, http.MethodPost, path, body).Status, 201)
	assertEqual(t, "status of the second insert", in.sendRequest(t, http.MethodPost, path, body).Status, 403)
}

func TestQueryRows_Terms_SelectMatchingRows(t *testing.T) {
	for name, testCase := range map[string]struct {
		quirks          Quirks
		query, expected string
	}{
		"case-insensitive":      {Quirks{}, "user_name=ITIL", "1"},
		"CaseSensitive":         {Quirks{CaseSensitive: true}, "user_name=ITIL", "0"},
		"OR and IN":             {Quirks{}, "user_name=itil^ORuser_nameINadmin,terraform^active=true", "3"},
		"NQ and STARTSWITH":     {Quirks{}, "active=false^NQuser_nameSTARTSWITHsvc_", "3"},
		"unknown column":        {Quirks{}, "no_such_column=1", "9"},
		"InvalidQueryIsEmpty":   {Quirks{InvalidQueryIsEmpty: true}, "no_such_column=1", "0"},
		"hidden column":         {Quirks{}, "name=hidden", "9"},
		"UnreadableFilterIs403": {Quirks{UnreadableFilterIs403: true}, "name=hidden", ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := startInstance(t, testCase.quirks)
			in.HideColumn(UsersTable, "name", nil)
			assertEqual(t, "X-Total-Count", in.getTotalCount(t, UsersTable, testCase.query), testCase.expected)
		})
	}
}

func TestQueryRows_JavaScriptValue_IsRecorded(t *testing.T) {
	in := startInstance(t, Quirks{})
	in.getTotalCount(t, UsersTable, "user_nameINa,javascript:x")
	assertEqual(t, "len(Scripts)", len(in.DrainTraffic().Scripts), 1)
}

func TestQueryRows_TimeRange_DependsOnZoneAndPermission(t *testing.T) {
	for name, testCase := range map[string]struct {
		quirks      Quirks
		deniesRange bool
		expected    string
	}{
		"UTC":              {Quirks{}, false, "1"},
		"UTC-8":            {Quirks{QueryZone: time.FixedZone("", -8*3600)}, false, "0"},
		"UTC+9":            {Quirks{QueryZone: time.FixedZone("", 9*3600)}, false, "2"},
		"range denied":     {Quirks{}, true, "2"},
		"DeniedRangeIs403": {Quirks{DeniedRangeIs403: true}, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := startInstance(t, testCase.quirks)
			in.AddViolation("rule", "user", in.now())
			in.AddViolation("rule", "user", in.now().Add(-4*time.Hour))
			if testCase.deniesRange {
				in.DenyRangeQueries(ViolationsTable, "sys_created_on")
			}
			actual := in.getTotalCount(t, ViolationsTable, "sys_created_on>=2030-01-01 07:30:00")
			assertEqual(t, "X-Total-Count", actual, testCase.expected)
		})
	}
}

func TestMatchesRole_NoGrant_DependsOnQuirks(t *testing.T) {
	for name, testCase := range map[string]struct {
		quirks             Quirks
		user, role         string
		expectedViolations int
	}{
		"guest and public":      {Quirks{}, "guest", "public", 1},
		"other user and public": {Quirks{}, "itil", "public", 0},
		"AllUsersMatchPublic":   {Quirks{AllUsersMatchPublic: true}, "itil", "public", 1},
		"admin":                 {Quirks{}, "admin", "itil", 0},
		"AdminMatchesEveryRole": {Quirks{AdminMatchesEveryRole: true}, "admin", "itil", 1},
	} {
		t.Run(name, func(t *testing.T) {
			in := startInstance(t, testCase.quirks)
			in.AddRule(Row{"requests": "1", "type": "Role", "role": in.FindID(RolesTable, testCase.role)})
			in.assertViolationCount(t, testCase.user, 2, testCase.expectedViolations)
		})
	}
}

func TestPurgeExpiredRows_RetentionMode_KeepsUnexpiredRows(t *testing.T) {
	for name, testCase := range map[string]struct {
		mode                               RetentionMode
		expectedCounts, expectedViolations int
	}{
		"NeverPurge":      {NeverPurge, 48, 1},
		"PurgeByAge":      {PurgeByAge, 25, 0},
		"PurgeAtMidnight": {PurgeAtMidnight, 9, 0},
	} {
		t.Run(name, func(t *testing.T) {
			in := startInstance(t, Quirks{Retention: testCase.mode, DeletesTrafficWithRule: true})
			ruleID, windowStart := in.AddRule(Row{}), in.now().Truncate(time.Hour)
			for hours := range 48 {
				in.AddCount(ruleID, "user", windowStart.Add(-time.Duration(hours)*time.Hour), 1)
			}
			in.AddViolation(ruleID, "user", windowStart.Add(-15*day))
			in.PurgeExpiredRows()
			assertEqual(t, "count rows", len(in.ListRows(CountsTable, nil)), testCase.expectedCounts)
			assertEqual(t, "violation rows", len(in.ListRows(ViolationsTable, nil)), testCase.expectedViolations)
			in.DeleteRow(RulesTable, ruleID)
			assertEqual(t, "count rows after deleting the rule", len(in.ListRows(CountsTable, nil)), 0)
		})
	}
}
