package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

var _ list.ListResourceWithConfigure = (*policyList)(nil)

type policyList struct{ connectionHolder }

type policyListModel struct {
	Scope types.String `tfsdk:"scope"`
}

func (*policyList) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + policyTypeSuffix
}

func (*policyList) ListResourceConfigSchema(
	_ context.Context,
	_ list.ListResourceSchemaRequest,
	resp *list.ListResourceSchemaResponse,
) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Lists one policy for each group of endpoints with the same limits, for `terraform " +
			"query`, which can write the configuration that adopts them. Requires Terraform 1.14 or later.",
		Attributes: map[string]schema.Attribute{
			"scope": schema.StringAttribute{
				Optional:   true,
				Validators: notBlankValidators,
				MarkdownDescription: "Only endpoints with a rule in the application with this sys_id, or in " +
					"`global`. Use it to exclude the rules that ship in other applications.",
			},
		},
	}
}

func (l *policyList) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var (
		config policyListModel
		states []policy.State
	)
	diags := req.Config.Get(ctx, &config)
	l.runOperation(ctx, &diags, "Unable to list rate limit policies", func(ctx context.Context) error {
		rules, err := listMatchingRules(ctx, l.connection, ruleFilterModel{Scope: config.Scope}, &diags)
		if err != nil {
			return err
		}
		var findings []review.Finding
		states, findings, err = l.policies.List(ctx, filterImportableRules(rules, &diags), req.IncludeResource)
		addFindings(&diags, findings...)
		return err
	})

	stream.Results = streamListResults("policies", states, req.Limit, diags, func(state policy.State) list.ListResult {
		return newPolicyListResult(ctx, req, reconcile.FormatEndpoints(state.Endpoints),
			newPolicyModel(state.Config, l.host))
	})
}
