package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

var _ action.ActionWithConfigure = (*resetAction)(nil)

// resetAction implements the servicenow_rate_limit_reset action.
type resetAction struct{ connectionHolder }

func (*resetAction) Metadata(_ context.Context, req action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_rate_limit_reset"
}

func (*resetAction) Schema(_ context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Resets a rule's counts and deletes its violations for the current hour, by changing " +
			"its limit by 1 and then restoring it. Requires Terraform 1.14 or later; with other CLIs, use the " +
			"rule's `reset_trigger`.",
		Attributes: map[string]schema.Attribute{
			"rule_id": schema.StringAttribute{
				Required:            true,
				Validators:          notBlankValidators,
				MarkdownDescription: ruleDescriptions["id"],
			},
		},
	}
}

func (a *resetAction) Configure(_ context.Context, req action.ConfigureRequest, _ *action.ConfigureResponse) {
	a.setConnection(req.ProviderData)
}

func (a *resetAction) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	var id string
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("rule_id"), &id)...)
	a.runOperation(ctx, &resp.Diagnostics, "Unable to reset rate limit counts", func(ctx context.Context) error {
		rule, err := a.store.ResetCounts(ctx, normalizeSysID(id))
		if err == nil {
			resp.SendProgress(
				action.InvokeProgressEvent{Message: fmt.Sprintf("Reset this hour's counts for %q", rule.Name)},
			)
		}
		return err
	})
}
