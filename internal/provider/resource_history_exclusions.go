package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

const maxExclusions = 1000

type exclusionModel struct {
	User types.String `tfsdk:"user"`
	From types.String `tfsdk:"from"`
	To   types.String `tfsdk:"to"`
}

func newExclusionsAttribute() schema.Attribute {
	dateValidators := newParseValidators(usage.ParseDate)
	return schema.ListNestedAttribute{
		Optional:   true,
		Validators: []validator.List{listvalidator.NoNullValues(), listvalidator.SizeAtMost(maxExclusions)},
		MarkdownDescription: "Days on which the gate and every `suggested_limit` ignore a user's traffic, such as a " +
			"migration or an incident. The traffic is still recorded, so removing an entry restores it. An exclusion " +
			"never hides an emergency block.",
		NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
			"user": schema.StringAttribute{
				Required: true, Validators: notBlankValidators,
				MarkdownDescription: "The user's `user_name` or sys_id. It is resolved once, when it is added, so a " +
					"later rename or deletion of the user needs no change.",
			},
			"from": schema.StringAttribute{
				Required: true, Validators: dateValidators,
				MarkdownDescription: "The first excluded UTC day, such as `2030-01-31`. It can be in the future.",
			},
			"to": schema.StringAttribute{
				Required: true, Validators: dateValidators,
				MarkdownDescription: "The last excluded UTC day, which must not be before `from`.",
			},
		}},
	}
}

// parseExclusions returns the exclusions in list with unresolved users, and adds an error to diags for each reversed
// range. It omits an exclusion that has an unknown or invalid value.
func parseExclusions(ctx context.Context, list types.List, diags *diag.Diagnostics) usage.Exclusions {
	var exclusions usage.Exclusions
	for i, element := range list.Elements() {
		object, isObject := element.(types.Object)
		if !isObject || object.IsNull() || object.IsUnknown() {
			continue
		}
		var model exclusionModel
		diags.Append(object.As(ctx, &model, basetypes.ObjectAsOptions{})...)
		from, fromErr := usage.ParseDate(model.From.ValueString())
		to, toErr := usage.ParseDate(model.To.ValueString())
		switch {
		case fromErr != nil || toErr != nil:
		case to < from:
			diags.AddAttributeError(path.Root("exclusions").AtListIndex(i).AtName("to"), "Invalid exclusion",
				fmt.Sprintf("The value of to (%s) is before from (%s).", to, from))
		case !model.User.IsUnknown():
			user := ratelimit.Principal{Name: model.User.ValueString()}
			exclusions = append(exclusions, usage.Exclusion{User: user, From: from, To: to})
		}
	}
	return exclusions
}
