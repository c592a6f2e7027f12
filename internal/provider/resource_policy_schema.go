package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

func (*policyResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "All the rate limit rules on a set of endpoints. Its plan fails if a change would " +
			"throttle a recorded caller, and shows any rule that was added or edited outside Terraform.",
		Version: 1,
		Attributes: withSharedPolicyAttributes(map[string]schema.Attribute{
			"endpoints": newEndpointsAttribute("The methods and routes that the policy owns, such as `GET " +
				"/now/v2/table/incident`, in any spelling that a rule's `endpoint` takes. Each gets one rule for " +
				"each limit. They must be known in the plan."),
			"all_users": newPolicyLimitAttribute(
				"The requests per hour, on each endpoint, for a user whom no other limit " +
					"covers. If omitted, such users have no limit.",
			),
			"roles": newLimitMapAttribute(
				"Requests per hour for each holder of a role, by the role's name or sys_id. " +
					"A user with several of these roles gets the lowest.",
			),
			"users": newLimitMapAttribute("Requests per hour for single users, by `user_name` or sys_id. " +
				"These take precedence over `roles` and `all_users`."),
			// A map would make Terraform 1.5 and OpenTofu generate invalid configuration for keys that need quotes.
			"overrides": schema.ListNestedAttribute{
				Optional: true,
				MarkdownDescription: "Limits on some of the endpoints. Each entry is merged over the policy's limits " +
					"by user or role, and a later entry takes precedence over an earlier one.",
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"endpoints": newEndpointsAttribute("Some of the policy's endpoints."),
					"all_users": newPolicyLimitAttribute(
						"Requests per hour on those endpoints, instead of the policy's `all_users`.",
					),
					"roles": newLimitMapAttribute(
						"Requests per hour on those endpoints, merged over the policy's `roles`.",
					),
					"users": newLimitMapAttribute(
						"Requests per hour on those endpoints, merged over the policy's `users`.",
					),
				}},
			},
			"unmanaged_users": schema.SetAttribute{
				Optional:    true,
				ElementType: types.StringType,
				CustomType:  newStringSetType[nameNormalizer](),
				Validators: []validator.Set{
					setvalidator.ValueStringsAre(newParseValidators(reconcile.ParseUnmanagedEntry)...),
				},
				MarkdownDescription: "Users whose own rules the policy never writes and does not count as drift, by " +
					"`user_name` or sys_id. A name may end in `*`, and case is ignored. They must be known in the " +
					"plan.",
			},
			"accept_throttling": newLimitMapAttribute(
				"Users whom this change may throttle, by `user_name` or sys_id, each " +
					"down to the limit given. The key `*` applies to every user without an entry. Once applied, an " +
					"entry accepts only a reduction to exactly its number, and `*` accepts nothing.",
			),
		}),
	}
}

func (*policyResource) IdentitySchema(
	_ context.Context,
	_ resource.IdentitySchemaRequest,
	resp *resource.IdentitySchemaResponse,
) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"endpoints": identityschema.ListAttribute{
			RequiredForImport: true,
			ElementType:       types.StringType,
			Description:       "The endpoints that the policy owns.",
		},
	}}
}

func newEndpointsAttribute(description string) schema.Attribute {
	return schema.SetAttribute{
		Required:            true,
		ElementType:         types.StringType,
		CustomType:          newEndpointSetType(),
		Validators:          []validator.Set{endpointsValidator{}},
		MarkdownDescription: description,
	}
}

func newPolicyLimitAttribute(description string) schema.Attribute {
	return schema.NumberAttribute{
		Optional:            true,
		Validators:          newIntegerValidators(0, ratelimit.MaxLimit),
		MarkdownDescription: description,
	}
}

func newLimitMapAttribute(description string) schema.Attribute {
	return schema.MapAttribute{
		Optional:            true,
		ElementType:         types.NumberType,
		Validators:          []validator.Map{limitsValidator{}},
		MarkdownDescription: description,
	}
}
