package servicenow

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseHeaders_IrregularWhitespace_IsTrimmed(t *testing.T) {
	headers, err := ParseHeaders("\r\n  x-key:a: b,c \r\n\nTenant : acme")
	actual := fmt.Sprint(headers)
	if expected := "map[Tenant:[acme] X-Key:[a: b,c]]"; err != nil || actual != expected {
		t.Errorf("ParseHeaders() = %s, %v; expected %s", actual, err, expected)
	}
}

func TestParseHeaders_InvalidHeader_ErrorOmitsValue(t *testing.T) {
	for text, cause := range map[string]string{
		"Key=s3cret":               `"Name: value"`,
		"Key=s3cret:more":          "a header name",
		`{"Key": "s3cret"}`:        "a header name",
		"Key:":                     "has no value",
		"Key: s3cret\nkey: s3cret": "set more than once",
		"Key: s3cret\x00":          "control character",
		"X-SN-APIKEY: s3cret":      "header X-Sn-Apikey is reserved",
		"cookie: s3cret":           "header Cookie is reserved",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := ParseHeaders(text)
			actual := fmt.Sprint(err)
			if !strings.Contains(actual, cause) || strings.Contains(actual, "s3cret") {
				t.Errorf("ParseHeaders(%q) error = %q, expected %q without the value", text, actual, cause)
			}
		})
	}
}
