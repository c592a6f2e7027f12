package ratelimit

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var validEndpoints = map[string]string{
	"GET /now/v2/table/incident":                                   "GET /now/v2/table/incident",
	"  get   /api/now/table/incident/ ":                            "GET /now/table/incident",
	"GET\u00a0/now/table/incident\n":                               "GET /now/table/incident",
	"Get now/V2/Table/Incident":                                    "GET /now/v2/table/incident",
	"GET/now/table/incident":                                       "GET /now/table/incident",
	"GET: /now / table//incident":                                  "GET /now/table/incident",
	"GET https://gateway.example/snow/api/x_acme/v1/orders":        "GET /x_acme/v1/orders",
	"GET acme.example/api/x_acme/proxy/api/now/table/a":            "GET /x_acme/proxy/api/now/table/a",
	"POST https://acme.service-now.com:443/api/now/table/incident": "POST /now/table/incident",
	"POST acme.service-now.com/api/now/table/incident":             "POST /now/table/incident",
	"put /now/table/incident/%7Bsys_id%7D":                         "PUT /now/table/incident/{sys_id}",
	"DELETE /now/table/incident/:id":                               "DELETE /now/table/incident/{sys_id}",
	"POST /now/import/imp_user/insertmultiple":                     "POST /now/import/imp_user/insertMultiple",
	"GET /api/x_acme/v1/Orders/{orderId}":                          "GET /x_acme/v1/Orders/{orderId}",
	"post /api/x_shop/baskets/create// ":                           "POST /x_shop/baskets/create/",
	"GET https://acme.do/api/x_acme/v1/export.do":                  "GET /x_acme/v1/export.do",
	"GET /now/ui/meta/{tableName}":                                 "GET /now/ui/meta/{tableName}",
	"GET /now/table/x_0123456789abcdef0123456789abcdef":            "GET /now/table/x_0123456789abcdef0123456789abcdef",
}

var invalidEndpoints = map[string]struct{ problem, suggestion string }{
	"":                          {"does not start with an HTTP method", ""},
	"/api/now/v2/table/problem": {"does not start with an HTTP method", "GET /now/v2/table/problem"},
	"now/table/problem":         {"does not start with an HTTP method", "GET /now/table/problem"},
	"https://acme.example/api/now/table/problem": {"does not start with an HTTP method", "GET /now/table/problem"},
	"ANY /now/table/problem":                     {`not "ANY"`, "GET /now/table/problem"},
	"GET":                                        {"specifies none", ""},
	"GET /now/table":                             {"specifies none", ""},
	"GET /now/table/problem?sysparm_limit=1":     {"no query string", "GET /now/table/problem"},
	"GET /now/table/problem/PRB0001":             {"not a record ID", "GET /now/table/problem/{sys_id}"},
	"GET /now/attachment/0123456789abcdef0123456789abcdef/file": {
		"not a record ID",
		"GET /now/attachment/{sys_id}/file",
	},
	"GET /now/v2/table/{tableName}": {
		"replaced by a table name",
		"",
	},
	"POST /now/import/{stagingTableName}": {
		"replaced by a table name",
		"",
	},
	"GET /now/{api_version}/table/problem": {"expected a version", "GET /now/table/problem"},
	"GET /now/table/*":                     {"no wildcard", ""},
	"GET /x_acme/orders/*":                 {"no wildcard", ""},
	"POST /now/attachment/*":               {"no wildcard", ""},
	"/x_acme/orders":                       {"does not start with an HTTP method", ""},
	"POST /now/table/problem/{sys_id}":     {"no POST on this route", "POST /now/table/problem"},
	"PATCH /now/table/problem": {
		"no PATCH on this route",
		"PATCH /now/table/problem/{sys_id}",
	},
	"POST /now/stats/problem":                 {"no POST on this route", "GET /now/stats/problem"},
	"GET /now/v2/stats/problem":               {"no version v2", "GET /now/v1/stats/problem"},
	"GET /now/table/a^ORb":                    {"cannot contain '^'", ""},
	"GET https://acme.test/u_asset.do?JSONv2": {"not a REST route", ""},
	"POST /incident.do?SOAP":                  {"not a REST route", ""},
	"acme.test/incident_list.do?CSV":          {"not a REST route", ""},
	"GET u_asset.do":                          {"not a REST route", ""},
	"GET /now/table/change-request":           {"not a valid table name", ""},
	"GET /a/" + strings.Repeat("b", 1000):     {"longer than 1000 bytes", ""},
}

func TestParseEndpoint_ValidInput_ReturnsCanonicalForm(t *testing.T) {
	for text, expected := range validEndpoints {
		t.Run(text, func(t *testing.T) {
			if actual, err := ParseEndpoint(text); err != nil || actual.Canonical != expected {
				t.Errorf("ParseEndpoint(%q) = %q, %v, expected %q", text, actual.Canonical, err, expected)
			}
		})
	}
}

func TestParseEndpoint_InvalidInput_SuggestsOnlyCorrections(t *testing.T) {
	for text, expected := range invalidEndpoints {
		t.Run(fmt.Sprintf("%.60s", text), func(t *testing.T) {
			_, err := ParseEndpoint(text)
			actual, ok := errors.AsType[*EndpointError](err)
			if !ok || !strings.Contains(actual.Problem, expected.problem) || actual.Suggestion != expected.suggestion {
				t.Errorf("ParseEndpoint() error = %v, expected %+v", err, expected)
			}
		})
	}
}

func TestParseStoredEndpoint_DerivesColumns(t *testing.T) {
	for _, expected := range []Endpoint{
		{"PUT /now/v1/table/a/{sys_id}", "PUT /now/v1/table/{tableName}/{sys_id}", "v1", "Table API", "a", ""},
		{"GET /now/stats/a", "GET /now/stats/{tableName}", "latest", "Aggregate API", "a", ""},
		{"GET /now/import/a/{sys_id}", "GET /now/import/{stagingTableName}/{sys_id}", "latest", "Import Set API", "",
			"a"},
		{"GET /x_acme/v3/table/a", "GET /x_acme/v3/table/a", "v3", "", "", ""},
	} {
		t.Run(expected.Canonical, func(t *testing.T) {
			if actual := ParseStoredEndpoint(expected.Canonical); actual != expected {
				t.Errorf("ParseStoredEndpoint() = %+v, expected %+v", actual, expected)
			}
		})
	}
}

func TestTableEndpoints_AreDistinctAndCanonical(t *testing.T) {
	for access, expected := range map[string]int{"read": 6, " Write ": 12, "all": 18} {
		t.Run(access, func(t *testing.T) {
			endpoints, err := TableEndpoints(" Incident", access)
			distinct := map[Endpoint]bool{}
			for _, endpoint := range endpoints {
				distinct[endpoint] = true
				if parsed := ParseStoredEndpoint(endpoint.Canonical); parsed != endpoint {
					t.Errorf("ParseStoredEndpoint() = %+v, expected %+v", parsed, endpoint)
				}
			}
			if err != nil || len(distinct) != expected {
				t.Errorf("TableEndpoints() = %d distinct endpoints, %v, expected %d", len(distinct), err, expected)
			}
		})
	}
}

// assertParseIsCanonical asserts that the result or suggestion of ParseEndpoint(text) parses to itself.
func assertParseIsCanonical(t interface{ Fatalf(string, ...any) }, text string) {
	endpoint, err := ParseEndpoint(text)
	canonical := endpoint.Canonical
	if endpointErr, ok := errors.AsType[*EndpointError](err); ok {
		canonical = endpointErr.Suggestion
	}
	if err != nil && canonical == "" || len(canonical) > maxEndpointBytes {
		return
	}
	if reparsed, err := ParseEndpoint(canonical); err != nil || reparsed.Canonical != canonical {
		t.Fatalf("ParseEndpoint(%q) = %q, %v, expected no change (input %q)", canonical, reparsed.Canonical, err, text)
	}
}

func TestParseEndpoint_RandomInput_IsIdempotent(t *testing.T) {
	segment := rapid.SampledFrom([]string{
		"api",
		"now",
		"NOW",
		"v1",
		"V2",
		"v9",
		"table",
		"stats",
		"import",
		"incident",
		"{sys_id}",
		"{tableName}",
		"*",
		"",
		" ",
		"a.b",
		"a b",
		"insertMultiple",
		"0123456789abcdef0123456789abcdef",
		"%2F",
		"x?y",
		"https:",
		":id",
	})
	rapid.Check(t, func(t *rapid.T) {
		method := rapid.SampledFrom([]string{"", "GET ", "post ", "Delete", "* "}).Draw(t, "method")
		assertParseIsCanonical(t, method+strings.Join(rapid.SliceOfN(segment, 0, 7).Draw(t, "segments"), "/"))
	})
}

func FuzzParseEndpoint(f *testing.F) {
	for text := range validEndpoints {
		f.Add(text)
	}
	for text := range invalidEndpoints {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { assertParseIsCanonical(t, text) })
}

func TestCatalogue_FindClosestRoute(t *testing.T) {
	catalogue := Catalogue{
		ParseStoredEndpoint("GET /x/orders"),
		ParseStoredEndpoint("GET /x/invoices"),
	}
	for text, expected := range map[string]string{
		"GET /x/invoice": "GET /x/invoices", "GET /now/v2/tables/incident": "GET /now/v2/table/incident",
		"DELETE /x/something/else/entirely": "",
	} {
		t.Run(text, func(t *testing.T) {
			if actual := catalogue.FindClosestRoute(ParseStoredEndpoint(text)); actual != expected {
				t.Errorf("FindClosestRoute() = %q, expected %q", actual, expected)
			}
		})
	}
}
