package provider

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

var errBlank = errors.New("the value cannot be empty; use null to omit it")

var (
	endpointValidators = newParseValidators(ratelimit.ParseEndpoint)
	tableValidators    = newParseValidators(ratelimit.ParseTable)
	regexpValidators   = newParseValidators(regexp.Compile)
	sinceValidators    = newParseValidators(
		func(text string) (time.Time, error) { return usage.ParseTimeBound(text, time.Time{}) },
	)
	applyToValidators  = newOneOfValidators(ratelimit.AudienceKinds...)
	notBlankValidators = newParseValidators(func(text string) (string, error) {
		if strings.TrimSpace(text) == "" {
			return "", errBlank
		}
		return text, nil
	})
)

// parseValidator adapts a function that returns an error for an invalid string to validator.String.
type parseValidator func(string) error

// newParseValidators returns validators that accept each string for which parse returns no error.
func newParseValidators[T any](parse func(string) (T, error)) []validator.String {
	return []validator.String{parseValidator(func(text string) error {
		_, err := parse(text)
		return err
	})}
}

// newOneOfValidators returns validators that accept only values. Unlike stringvalidator.OneOf, their error truncates a
// long value.
func newOneOfValidators(values ...string) []validator.String {
	return newParseValidators(func(text string) (string, error) {
		if !slices.Contains(values, text) {
			return "", fmt.Errorf("the value must be one of: %q, got: %q", values, text)
		}
		return text, nil
	})
}

func (parseValidator) Description(context.Context) string { return "value must be well formed" }

func (v parseValidator) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (v parseValidator) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if err := v(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), formatError(err))
	}
}

// formatAlternatives formats values for a description, as in "`a`, `b` or `c`".
func formatAlternatives(values []string) string {
	lastIndex := len(values) - 1
	return "`" + strings.Join(values[:lastIndex], "`, `") + "` or `" + values[lastIndex] + "`"
}
