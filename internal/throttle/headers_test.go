package throttle

import (
	"net/http"
	"testing"
	"time"
)

func TestParseRetryAfter_Number_IsRoundedUp(t *testing.T) {
	for value, expected := range map[string]time.Duration{
		"3": 3 * time.Second, "2.997": 3 * time.Second, " 3.000 ": 3 * time.Second, "0.001": time.Second,
		".5": time.Second, "3.": 3 * time.Second, "99999999999999999999.5": maxDelay,
		"0.0": 0, "-2.5": 0, "1e3": 0, "NaN": 0, "Inf": 0, "2,5": 0, ".": 0,
	} {
		t.Run(value, func(t *testing.T) {
			response := Response{Header: http.Header{"Retry-After": {value}}}
			if actual := response.ParseRetryAfter(); actual != expected {
				t.Errorf("ParseRetryAfter(%q) = %s, expected %s", value, actual, expected)
			}
		})
	}
}

func TestParseQuota_FractionalReset_IsRoundedUp(t *testing.T) {
	response := Response{ReceivedAt: time.Unix(1000, 0), Header: http.Header{"X-Ratelimit-Reset": {"1002.25"}}}
	if actual := response.ParseQuota().ResetIn; actual != 3*time.Second {
		t.Errorf("ParseQuota().ResetIn = %s, expected 3s", actual)
	}
}
