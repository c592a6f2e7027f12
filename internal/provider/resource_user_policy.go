package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

const (
	userPolicyTypeSuffix = "_rate_limit_user_policy"
	userPolicyType       = providerType + userPolicyTypeSuffix
)

var (
	_ resource.ResourceWithConfigure   = (*userPolicyResource)(nil)
	_ resource.ResourceWithModifyPlan  = (*userPolicyResource)(nil)
	_ resource.ResourceWithImportState = (*userPolicyResource)(nil)
	_ resource.ResourceWithIdentity    = (*userPolicyResource)(nil)
)

type userPolicyResource struct {
	policyLifecycle[userPolicyModel, *userPolicyModel]
}

func (*userPolicyResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "One user's rate limit rules on a set of endpoints, which other teams' policies leave " +
			"unchanged. Its plan fails if a change would throttle the user's recorded traffic.",
		Attributes: withSharedPolicyAttributes(map[string]schema.Attribute{
			"user": schema.StringAttribute{
				Required:   true,
				Validators: notBlankValidators,
				MarkdownDescription: "The user's `user_name` or sys_id. Changing it to another user deletes the " +
					"previous user's rules.",
			},
			"limits": schema.MapAttribute{
				Required:    true,
				ElementType: types.NumberType,
				Validators:  []validator.Map{endpointLimitsValidator{}},
				MarkdownDescription: "Requests per hour by endpoint, in any spelling that a rule's `endpoint` " +
					"accepts. The keys must be known in the plan. It may be empty.",
			},
			"accept_throttling": newPolicyLimitAttribute("The lowest limit at which this change may throttle the " +
				"user. Once applied, it accepts only a reduction to exactly that number."),
		}),
	}
}

func (*userPolicyResource) IdentitySchema(
	_ context.Context,
	_ resource.IdentitySchemaRequest,
	resp *resource.IdentitySchemaResponse,
) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"user": identityschema.StringAttribute{RequiredForImport: true, Description: "The user's user_name or sys_id."},
	}}
}

func (r *userPolicyResource) ImportState(
	ctx context.Context,
	req resource.ImportStateRequest,
	resp *resource.ImportStateResponse,
) {
	diags, user := &resp.Diagnostics, types.StringValue(req.ID)
	if req.ID == "" && req.Identity != nil {
		diags.Append(req.Identity.GetAttribute(ctx, path.Root("user"), &user)...)
	}
	r.runOperation(ctx, diags, r.formatSummary("import"), func(ctx context.Context) error {
		state, err := r.policies.ImportUser(ctx, user.ValueString())
		if err == nil {
			writer := stateWriter{&resp.State, resp.Identity, resp.Private, diags}
			r.saveState(ctx, writer, newUserPolicyModel(state.Config, r.host), &state)
		}
		return err
	})
}

// endpointLimitsValidator accepts a map of limits with one key for each endpoint.
type endpointLimitsValidator struct{}

func (endpointLimitsValidator) Description(context.Context) string {
	return "each key must be a distinct endpoint, and each value must be a limit"
}

func (v endpointLimitsValidator) MarkdownDescription(ctx context.Context) string {
	return v.Description(ctx)
}

func (endpointLimitsValidator) ValidateMap(ctx context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	if count := len(req.ConfigValue.Elements()); count > reconcile.MaxPolicyRules {
		resp.Diagnostics.AddAttributeError(req.Path, "The user policy has too many rules",
			fmt.Sprintf("It has %d limits, and a policy can have %d.", count, reconcile.MaxPolicyRules))
		return
	}
	validateLimitMap(ctx, req, resp, "endpoint", func(key string) (string, error) {
		endpoint, err := ratelimit.ParseEndpoint(key)
		if err != nil {
			err = fmt.Errorf("in the key %q, %w", key, err)
		}
		return endpoint.Canonical, err
	})
}
