package provider

import (
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

// validateString returns the summary and detail of each error that validators report for value.
func validateString(t *testing.T, validators []validator.String, value types.String) string {
	t.Helper()
	var resp validator.StringResponse
	for _, v := range validators {
		v.ValidateString(t.Context(), validator.StringRequest{Path: path.Root("argument"), ConfigValue: value}, &resp)
	}
	var lines []string
	for _, diagnostic := range resp.Diagnostics.Errors() {
		lines = append(lines, diagnostic.Summary(), diagnostic.Detail())
	}
	return strings.Join(lines, "\n")
}

func TestStringValidators(t *testing.T) {
	longValue := strings.Repeat("9", 5000)
	for name, test := range map[string]struct {
		validators                     []validator.String
		valid, invalid, expectedPhrase string
	}{
		"endpoint":  {endpointValidators, "get /api/now/table/x", "/now/table/x", `"GET /now/table/x"`},
		"table":     {tableValidators, "incident", "a^b", `"a^b"`},
		"regexp":    {regexpValidators, "^a", "(", "missing closing )"},
		"since":     {sinceValidators, "24h", longValue, "RFC 3339 time"},
		"apply_to":  {applyToValidators, "all_users", longValue, `"single_user"`},
		"not blank": {notBlankValidators, "a", " \t", "cannot be empty; use null"},
	} {
		t.Run(name, func(t *testing.T) {
			valid := types.StringValue(test.valid)
			for _, value := range []types.String{valid, types.StringNull(), types.StringUnknown()} {
				fixture.AssertEqual(t, "errors for "+value.String(), validateString(t, test.validators, value), "")
			}
			message := validateString(t, test.validators, types.StringValue(test.invalid))
			assertContainsAll(t, message, "Invalid argument", test.expectedPhrase)
			if strings.Contains(message, longValue[:maxValueLength+1]) {
				t.Errorf("message length = %d, expected a truncated value", len(message))
			}
		})
	}
}

func TestFormatAlternatives(t *testing.T) {
	fixture.AssertEqual(t, "formatAlternatives()", formatAlternatives([]string{"a", "b", "c"}), "`a`, `b` or `c`")
}
