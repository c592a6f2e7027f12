package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// tableEndpointsFunction implements the table_endpoints function.
type tableEndpointsFunction struct{}

func (tableEndpointsFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "table_endpoints"
}

func (tableEndpointsFunction) Definition(
	_ context.Context,
	_ function.DefinitionRequest,
	resp *function.DefinitionResponse,
) {
	resp.Definition = function.Definition{
		Summary: "Lists a table's Table API endpoints",
		MarkdownDescription: "Returns the set of a table's Table API endpoints in every version: 6 read and 12 " +
			"write endpoints. No rule applies to an entire table, so limiting a table requires one rule per " +
			"endpoint, each with a separate count.",
		Parameters: []function.Parameter{
			function.StringParameter{Name: "table", MarkdownDescription: "The table's name, such as `incident`."},
			function.StringParameter{
				Name:                "access",
				MarkdownDescription: "Which endpoints: " + formatAlternatives(ratelimit.AccessModes) + ".",
			},
		},
		Return: function.SetReturn{ElementType: types.StringType},
	}
}

func (tableEndpointsFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var table, access string
	resp.Error = req.Arguments.Get(ctx, &table, &access)
	if resp.Error != nil {
		return
	}
	endpoints, err := ratelimit.TableEndpoints(table, access)
	if err != nil {
		resp.Error = function.NewFuncError(truncateValues(err.Error()))
		return
	}
	resp.Error = resp.Result.Set(ctx, ratelimit.CanonicalStrings(endpoints))
}
