package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestFormatError(t *testing.T) {
	for name, test := range map[string]struct {
		err      error
		expected string
	}{
		"plain":            {errors.New("the read failed"), "The read failed."},
		"trailing period":  {fmt.Errorf("response: %s", "Not found."), "Response: Not found."},
		"multibyte letter": {errors.New("échec"), "Échec."},
		"attribute name":   {errors.New("max_wait is invalid"), "max_wait is invalid."},
		"list":             {errors.New("rules differ:\n  - a"), "Rules differ:\n  - a"},
		"canceled":         {fmt.Errorf("read: %w", context.Canceled), "Read: the operation was interrupted."},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertEqual(t, "formatError()", formatError(test.err), test.expected)
		})
	}
}

func TestTruncateValues(t *testing.T) {
	maxValue, words := strings.Repeat("é", maxValueLength), strings.Repeat("a ", maxValueLength)
	for name, test := range map[string]struct{ text, expected string }{
		"maximum length":   {maxValue + " failed", maxValue + " failed"},
		"unquoted":         {maxValue + "x failed", maxValue + "... failed"},
		"many short words": {words, words},
		"quoted":           {`"` + words + `" failed`, `"` + words[:maxValueLength-1] + `..." failed`},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertEqual(t, "truncateValues()", truncateValues(test.text), test.expected)
		})
	}
}

func TestAddError_WrappedError_AppendsHint(t *testing.T) {
	var diags diag.Diagnostics
	addError(&diags, "Unable to plan", nil)
	addError(&diags, "Unable to read", fmt.Errorf("read: %w", errUnknownConfig))
	if len(diags) != 1 || !diags.HasError() || diags[0].Summary() != "Unable to read" {
		t.Fatalf(`diagnostics = %v, expected one error "Unable to read"`, diags)
	}
	assertContainsAll(t, diags[0].Detail(), "not known until apply.\n\nFirst apply", "-target")
}

func TestAddFindings_IsError_SelectsSeverity(t *testing.T) {
	var diags diag.Diagnostics
	addFindings(&diags,
		review.Finding{Summary: "First", Detail: "Detail."},
		review.Finding{Summary: "Second", Detail: "Detail.", Cause: errors.New("cause"), IsError: true},
	)
	expected := diag.Diagnostics{
		diag.NewWarningDiagnostic("First", "Detail."), diag.NewErrorDiagnostic("Second", "Cause.\n\nDetail."),
	}
	if !diags.Equal(expected) {
		t.Errorf("diagnostics = %v, expected %v", diags, expected)
	}
}
