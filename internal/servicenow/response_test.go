package servicenow

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

const testSecret = `p4ss/w"rd<&>`

func validateListResponse(status int, header http.Header, body string) ([]Record, error) {
	var records []Record
	list := request{
		method: http.MethodGet,
		route:  "/t",
		decodeResult: func(result json.RawMessage, _ http.Header) error {
			return json.Unmarshal(result, &records)
		},
	}
	err := list.validateResponse(
		throttle.Response{Status: status, Header: header, Body: []byte(body)},
		newRedactor(testSecret),
	)
	return records, err
}

func TestValidateResponse_NonStringValues_AreConverted(t *testing.T) {
	records, err := validateListResponse(200, nil,
		`{"result":[{"a":"x","b":null,"c":5,"d":true,"e":{"link":"l","value":"id"},"f":""}]}`)
	expected := Record{"a": "x", "b": "", "c": "5", "d": "true", "e": "id", "f": ""}
	if err != nil || !maps.Equal(records[0], expected) {
		t.Errorf("records = %v, %v; expected %v", records, err, expected)
	}
}

func TestValidateResponse_Status429_DistinguishesQuotaFromFullQueue(t *testing.T) {
	const quotaBody = `{"error":{"message":"Rate limit exceeded",` +
		`"detail":"Rate limit of 100 requests per hour for Table API exceeded"}}`
	_, err := validateListResponse(
		429,
		http.Header{"Retry-After": {"60"}, "Date": {"Tue, 01 Jan 2030 08:59:00 GMT"}},
		quotaBody,
	)
	expected := "the quota for GET /t is exhausted (limit 100 per hour) until 2030-01-01T09:00:00Z"
	if err.Error() != expected {
		t.Errorf("error = %q, expected %q", err, expected)
	}
	_, err = validateListResponse(429, http.Header{"X-Ratelimit-Rule": {"abc"}}, "")
	if !strings.Contains(err.Error(), "rule abc") {
		t.Errorf("error = %q, expected it to name rule abc", err)
	}
	_, err = validateListResponse(429, http.Header{"Retry-After": {"60"}}, "")
	if _, isQueueFull := errors.AsType[*QueueFullError](err); !isQueueFull {
		t.Errorf("error = %q, expected a QueueFullError", err)
	}
}

func TestTransientConflictPattern(t *testing.T) {
	for body, expected := range map[string]bool{
		"Deadlock found": true, "Please try again": true, "a transient conflict": true,
		"Duplicate entry": false, "non-transient conflict, do not retry": false, "": false,
	} {
		t.Run(body, func(t *testing.T) {
			actual := transientConflictPattern.MatchString(body)
			if actual != expected {
				t.Errorf("MatchString(%q) = %t, expected %t", body, actual, expected)
			}
		})
	}
}

func TestValidateResponse_ServerText_IsRedactedAndTruncated(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	inJSON, _ := json.Marshal(testSecret + long)
	for name, response := range map[string]throttle.Response{
		"rule":     {Status: 429, Header: http.Header{"X-Ratelimit-Rule": {testSecret + long}}},
		"location": {Status: 302, Header: http.Header{"Location": {"/" + url.PathEscape(testSecret) + long}}},
		"message":  {Status: 400, Body: []byte(`{"error":{"message":` + string(inJSON) + `}}`)},
		"partial":  {Status: 200, Body: []byte(`{"error":{"detail":` + string(inJSON) + `}}`)},
		"JSON 403": {Status: 403, Body: inJSON},
		"page 403": {Status: 403, Body: []byte(`<p>p4ss/w&#34;rd&lt;&amp;&gt;` + long)},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := validateListResponse(response.Status, response.Header, string(response.Body))
			text := err.Error()
			if !strings.Contains(text, "[redacted]") || strings.Contains(text, "p4ss") || len(text) > 700 {
				t.Errorf("error = %.1000s, expected redacted text of at most 700 bytes", text)
			}
		})
	}
}

func TestValidateResponse_Status403_ExcerptsOnlyGatewayBodies(t *testing.T) {
	const gatewayPrefix = "GET /t returned 403 Forbidden, in a response that is not in ServiceNow's format: "
	const instancePrefix = "the instance responded to GET /t with 403 Forbidden"
	for body, expected := range map[string]string{
		`{"error":{"message":"No","detail":null},"status":"failure"}`: instancePrefix + ": No",
		``:                               gatewayPrefix + EmptyBody,
		`{"error":{"message":"No key"}}`: gatewayPrefix + `{"error":{"message":"No key"}}`,
		"<html><style>p {}</style>\n<p>Blocked by \x1bpolicy</p>": gatewayPrefix + "Blocked by policy",
	} {
		t.Run(body, func(t *testing.T) {
			_, err := validateListResponse(http.StatusForbidden, nil, body)
			if err.Error() != expected {
				t.Errorf("error = %q, expected %q", err, expected)
			}
		})
	}
}

func FuzzValidateResponse(f *testing.F) {
	for _, body := range []string{
		`{"result":[{"sys_id":"a","user":{"value":"b"}}]}`,
		`{"result":[{"sys_id":"a"}],"error":{"message":"cancelled","detail":null}}`,
		`{"result":[{"sys_id":"a"`, `<html class="instance-hibernating-page">`,
		`{"result":null}`, `{"result":{}}`, `{"result":[null,1]}`, ``,
	} {
		f.Add(200, body)
	}
	f.Add(202, `{"result":[]}`)
	f.Add(429, `{"error":{"detail":"Rate limit of 99999999999999999999 requests"}}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		if status < 200 || status > 599 {
			return
		}
		_, err := validateListResponse(status, http.Header{}, body)
		if err != nil {
			text := err.Error()
			if len(text) > 10_000 || strings.ContainsAny(text, "\r\n") {
				t.Errorf("error = %q, expected one line of at most 10,000 bytes", text)
			}
			return
		}
		var payload struct {
			Result []json.RawMessage
			Error  *json.RawMessage
		}
		err = json.Unmarshal([]byte(body), &payload)
		isComplete := err == nil && payload.Result != nil && payload.Error == nil
		isSuccess := status < 300 && status != http.StatusAccepted
		if !isComplete || !isSuccess {
			t.Errorf("validateResponse(%d, %q) = nil, expected an error", status, body)
		}
	})
}
