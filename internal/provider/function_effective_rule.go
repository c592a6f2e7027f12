package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// effectiveRuleFunction implements the effective_rule function.
type effectiveRuleFunction struct{}

func (effectiveRuleFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "effective_rule"
}

func (effectiveRuleFunction) Definition(
	_ context.Context,
	_ function.DefinitionRequest,
	resp *function.DefinitionResponse,
) {
	resp.Definition = function.Definition{
		Summary: "Returns the effective rule for a user on an endpoint",
		MarkdownDescription: "Returns the element of `rules` that has precedence for a user on an endpoint, or " +
			"null when none applies. It makes no request, and its result is known at plan time even for rules that " +
			"do not exist yet. It cannot resolve a sys_id: passing a name when a rule has only a sys_id is an " +
			"error, and passing a sys_id when a new rule has only a name makes the result unknown until apply.",
		Parameters: []function.Parameter{
			function.DynamicParameter{
				Name:               "rules",
				AllowUnknownValues: true,
				MarkdownDescription: "Rule resources, data source entries, or objects with the same attributes, " +
					"in lists, sets or maps nested to any depth.",
			},
			function.StringParameter{
				Name:                "endpoint",
				MarkdownDescription: "The method and route, in any format that the rule resource accepts.",
			},
			function.StringParameter{Name: "user", MarkdownDescription: "The user, by `user_name` or sys_id."},
			function.ListParameter{
				Name:        "roles",
				ElementType: types.StringType,
				MarkdownDescription: "All of the user's roles, by name or sys_id. " +
					"Nulls are ignored, and `guest` always has `public`.",
			},
		},
		Return: function.DynamicReturn{},
	}
}

func (effectiveRuleFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var (
		argument                    attr.Value // the framework converts a concrete type twice
		endpointText, userReference string
		roles                       []types.String
	)
	resp.Error = req.Arguments.Get(ctx, &argument, &endpointText, &userReference, &roles)
	if resp.Error != nil {
		return
	}
	endpoint, err := ratelimit.ParseEndpoint(endpointText)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(1, err.Error())
		return
	}
	var rolePrincipals []ratelimit.Principal
	for _, role := range roles {
		if !role.IsNull() {
			rolePrincipals = append(rolePrincipals, ratelimit.ParsePrincipal(role.ValueString()))
		}
	}
	user := ratelimit.NewUser(ratelimit.ParsePrincipal(userReference), rolePrincipals)

	collector := ruleCollector{endpoint: endpoint, user: user}
	if err := collector.parseArgument(argument); err != nil {
		resp.Error = function.NewArgumentFuncError(0, truncateValues(err.Error()))
		return
	}
	effectiveRule, result := ratelimit.ResolvePrecedence(
		collector.rules,
		endpoint,
		user,
	).EffectiveRule, types.DynamicNull()
	switch isUserRule := effectiveRule != nil && effectiveRule.Audience.Kind == ratelimit.SingleUser; {
	case collector.comparisonErr != nil && !isUserRule:
		resp.Error = function.NewArgumentFuncError(0, collector.comparisonErr.Error())
		return
	case collector.isResultUnknown:
		result = types.DynamicUnknown()
	case effectiveRule != nil:
		result = types.DynamicValue(collector.ruleValues[slices.Index(collector.rules, *effectiveRule)])
	}
	resp.Error = resp.Result.Set(ctx, result)
}
