package servicenow

import (
	"net/http"
	"testing"
)

func TestRedactor_HeaderValue_IsRedactedAccordingToLength(t *testing.T) {
	const message = "Limit of 100 exceeded for v1 on 127.0.0.1 (1 of 12) in production"
	for name, c := range map[string]struct{ value, text, expected string }{
		"digit":                  {"1", message, message},
		"version":                {"v1", message, message},
		"prefix of another word": {"prod", message, message},
		"short secret":           {"s3cr3t", "key=s3cr3t,s3cr3t", "key=[redacted],[redacted]"},
		"short secret in a URL":  {"s3cr3t", "key%3Ds3cr3t%26", "key%3D[redacted]%26"},
		"short secret in JSON":   {"s3cr3t", `key:\ns3cr3t`, `key:\n[redacted]`},
		"punctuation":            {"$a+b!", "x$a+b!y %24a%2Bb%21", "x[redacted]y [redacted]"},
		"invalid UTF-8":          {"ab\xe9cd", "key ab\xe9cd", "key [redacted]"},
		"long secret":            {"l0ngs3cr3t", "xl0ngs3cr3tx", "x[redacted]x"},
		"after a scheme":         {"Bearer s3cr3t", "token s3cr3t", "token [redacted]"},
	} {
		t.Run(name, func(t *testing.T) {
			redactor := newRedactor()
			redactor.addHeaders(http.Header{"X-Custom": {c.value}})
			assertEqual(t, "sanitize()", redactor.sanitize(c.text), c.expected)
		})
	}
}

func TestRedactor_ShortTokenParameter_IsNotRedacted(t *testing.T) {
	redactor := newRedactor()
	_, err := parseTokenParameters("version=1&assertion=l0ngs3cr3t", redactor)
	requireNoError(t, err)
	assertEqual(t, "sanitize()", redactor.sanitize("401 l0ngs3cr3t"), "401 [redacted]")
}

func TestRedactor_ShortPassword_IsRedactedEverywhere(t *testing.T) {
	assertEqual(t, "sanitize()", newRedactor("pw1").sanitize("xpw1x"), "x[redacted]x")
}
