package provider

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// endpointsValidator accepts a set of one or more endpoints.
type endpointsValidator struct{}

func (endpointsValidator) Description(context.Context) string {
	return "each value must be an endpoint"
}

func (v endpointsValidator) MarkdownDescription(ctx context.Context) string {
	return v.Description(ctx)
}

func (endpointsValidator) ValidateSet(_ context.Context, req validator.SetRequest, resp *validator.SetResponse) {
	addInvalid := func(detail string) {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), detail)
	}
	elements := req.ConfigValue.Elements()
	if len(elements) == 0 && !req.ConfigValue.IsNull() && !req.ConfigValue.IsUnknown() {
		addInvalid("There must be at least one endpoint.")
	}
	for _, element := range elements {
		text, _ := element.(types.String)
		if text.IsUnknown() {
			continue
		}
		if text.IsNull() {
			addInvalid("An endpoint cannot be null. Omit it, for example with compact(...).")
		} else if _, err := ratelimit.ParseEndpoint(text.ValueString()); err != nil {
			addInvalid(formatError(fmt.Errorf("in %s, %w", text, err)))
		}
	}
}

// limitsValidator accepts a map of limits with one key for each user or role.
type limitsValidator struct{}

func (limitsValidator) Description(context.Context) string {
	return "each key must name a distinct user or role, and each value must be a limit"
}

func (v limitsValidator) MarkdownDescription(ctx context.Context) string { return v.Description(ctx) }

func (limitsValidator) ValidateMap(ctx context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	validateLimitMap(ctx, req, resp, "name", func(key string) (string, error) {
		if ratelimit.NormalizeName(key) == "" {
			return "", errors.New("a key cannot be empty")
		}
		return ratelimit.NormalizeName(key), nil
	})
}

// validateLimitMap checks that each non-null value in req is a limit, and that normalize accepts its key and returns
// a distinct result. noun is what a key is.
func validateLimitMap(
	ctx context.Context,
	req validator.MapRequest,
	resp *validator.MapResponse,
	noun string,
	normalize func(key string) (string, error),
) {
	elements, keyByNormalized := req.ConfigValue.Elements(), map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(elements)) {
		number, _ := elements[key].(types.Number)
		if number.IsNull() {
			continue
		}
		normalized, err := normalize(key)
		if other, exists := keyByNormalized[normalized]; exists && err == nil {
			err = fmt.Errorf("the keys %q and %q are the same %s. Remove one of them", other, key, noun)
		}
		if err != nil {
			resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), formatError(err))
		}
		keyByNormalized[normalized] = key

		var checked validator.NumberResponse
		limit := validator.NumberRequest{Path: req.Path.AtMapKey(key), ConfigValue: number}
		numberValidator(integerRange{0, ratelimit.MaxLimit}.validate).ValidateNumber(ctx, limit, &checked)
		resp.Diagnostics.Append(checked.Diagnostics...)
	}
}

// ValidateConfig checks the constraints between arguments, as far as their values are known.
func (*policyResource) ValidateConfig(
	ctx context.Context,
	req resource.ValidateConfigRequest,
	resp *resource.ValidateConfigResponse,
) {
	var model *policyModel
	diags := &resp.Diagnostics
	if diags.Append(req.Config.Get(ctx, &model)...); diags.HasError() {
		return
	}
	config := model.toConfig()
	if err := config.CheckUnmanaged(ctx); err != nil {
		diags.AddAttributeError(path.Root("unmanaged_users"), "Invalid unmanaged_users", formatError(err))
	}
	isEndpointSetKnown := model.Endpoints.isKnown()
	for i, override := range config.Overrides {
		if endpoint, found := config.FindForeignEndpoint(override); found && isEndpointSetKnown {
			diags.AddAttributeError(
				path.Root("overrides").AtListIndex(i).AtName("endpoints"),
				"Invalid overrides",
				fmt.Sprintf(
					"The policy does not have the endpoint %s. Add it to the policy's endpoints, or remove it from "+
						"this override.",
					endpoint.Canonical,
				),
			)
		}
	}
	if ruleCount := config.CountRules(ctx); ruleCount > reconcile.MaxPolicyRules {
		diags.AddError("The policy has too many rules", fmt.Sprintf("Its limits on %d endpoints make %d rules, and a "+
			"policy can have %d. Split its endpoints over several policies, or use a role instead of many users.",
			len(config.Endpoints), ruleCount, reconcile.MaxPolicyRules))
	}
}
