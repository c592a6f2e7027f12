package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
)

var _ list.ListResourceWithConfigure = (*userPolicyList)(nil)

type userPolicyList struct{ connectionHolder }

func (*userPolicyList) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + userPolicyTypeSuffix
}

func (*userPolicyList) ListResourceConfigSchema(
	_ context.Context,
	_ list.ListResourceSchemaRequest,
	resp *list.ListResourceSchemaResponse,
) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Lists one user policy for each user who has an active single-user rule, for " +
			"`terraform query`, which can write the configuration that adopts them. Requires Terraform 1.14 or later.",
	}
}

func (l *userPolicyList) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var (
		states []policy.State
		diags  diag.Diagnostics
	)
	l.runOperation(ctx, &diags, "Unable to list rate limit user policies", func(ctx context.Context) error {
		rules, err := listMatchingRules(ctx, l.connection, ruleFilterModel{}, &diags)
		if err == nil {
			states, err = l.policies.ListUsers(ctx, rules)
		}
		return err
	})

	stream.Results = streamListResults(
		"user policies",
		states,
		req.Limit,
		diags,
		func(state policy.State) list.ListResult {
			return newPolicyListResult(ctx, req, *state.User, newUserPolicyModel(state.Config, l.host))
		},
	)
}
