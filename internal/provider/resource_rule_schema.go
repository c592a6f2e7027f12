package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

func (*ruleResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	attributes := map[string]schema.Attribute{
		"name": schema.StringAttribute{
			Required:            true,
			MarkdownDescription: ruleDescriptions["name"] + " The name of a new rule must be unique.",
		},
		"endpoint": schema.StringAttribute{
			Required:   true,
			Validators: endpointValidators,
			MarkdownDescription: ruleDescriptions["endpoint"] + " A full URL and a leading `/api` are accepted, " +
				"and the method is case-insensitive. Write `{sys_id}` for a record.",
		},
		"requests_per_hour": schema.NumberAttribute{
			Required:   true,
			Validators: newIntegerValidators(0, ratelimit.MaxLimit),
			MarkdownDescription: fmt.Sprintf("%s An integer from 1 to %d; an existing 0 can be imported but not "+
				"written. Changing it resets this hour's counts.", ruleDescriptions["requests_per_hour"],
				ratelimit.MaxLimit),
		},
		"apply_to": schema.StringAttribute{
			Required:            true,
			Validators:          applyToValidators,
			MarkdownDescription: ruleDescriptions["apply_to"],
		},
		"role": schema.StringAttribute{
			Optional:            true,
			Validators:          notBlankValidators,
			MarkdownDescription: ruleDescriptions["role"],
		},
		"user": schema.StringAttribute{
			Optional:            true,
			Validators:          notBlankValidators,
			MarkdownDescription: ruleDescriptions["user"],
		},
		"active": schema.BoolAttribute{
			Optional:            true,
			Computed:            true,
			Default:             booldefault.StaticBool(defaultActive),
			MarkdownDescription: ruleDescriptions["active"] + " Defaults to `true`.",
		},
		"api": schema.StringAttribute{
			Optional:   true,
			Computed:   true,
			Validators: notBlankValidators,
			MarkdownDescription: ruleDescriptions["api"] + " By default it is derived from `endpoint`, or read " +
				"from the instance's API catalogue. Set it if the account cannot read the catalogue.",
		},
		"reset_trigger": schema.StringAttribute{
			Optional: true,
			MarkdownDescription: "Any string. Setting or changing it on an existing rule resets the counts and " +
				"deletes the violations of the current hour. The first value after an import is only recorded.",
		},
	}
	for name, description := range ruleDescriptions {
		if attributes[name] == nil {
			attributes[name] = schema.StringAttribute{Computed: true, MarkdownDescription: description}
		}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "An inbound REST API rate limit rule: how many requests each user in its audience " +
			"may make to one endpoint in an hour.",
		Attributes: attributes,
	}
}

func (*ruleResource) IdentitySchema(
	_ context.Context,
	_ resource.IdentitySchemaRequest,
	resp *resource.IdentitySchemaResponse,
) {
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"id": identityschema.StringAttribute{RequiredForImport: true, Description: ruleDescriptions["id"]},
	}}
}
