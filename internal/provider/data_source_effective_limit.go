package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

type effectiveLimitModel struct {
	Endpoint          types.String `tfsdk:"endpoint"`
	User              types.String `tfsdk:"user"`
	Limited           types.Bool   `tfsdk:"limited"`
	RuleID            types.String `tfsdk:"rule_id"`
	RuleName          types.String `tfsdk:"rule_name"`
	RequestsPerHour   types.Int64  `tfsdk:"requests_per_hour"`
	OverriddenRuleIDs []string     `tfsdk:"overridden_rule_ids"`
	Roles             []string     `tfsdk:"roles"`
	Reason            types.String `tfsdk:"reason"`
}

func newEffectiveLimitDataSource() datasource.DataSource {
	newStringList := func(description string) schema.Attribute {
		return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	return &dataSource[effectiveLimitModel]{
		typeSuffix: "_effective_rate_limit", subject: "the effective rate limit", read: readEffectiveLimit,
		schema: schema.Schema{
			MarkdownDescription: "The rule that limits one user on one endpoint, according to the instance's " +
				"current rules.",
			Attributes: dataSourceAttributes{
				"endpoint": schema.StringAttribute{
					Required:            true,
					Validators:          endpointValidators,
					MarkdownDescription: "The method and route, in any format that the rule resource accepts.",
				},
				"user": schema.StringAttribute{
					Required:            true,
					Validators:          notBlankValidators,
					MarkdownDescription: "The user, by `user_name` or sys_id. An unknown user is an error.",
				},
				"limited": schema.BoolAttribute{
					Computed:            true,
					MarkdownDescription: "Whether any rule applies.",
				},
				"rule_id":           newComputedString("The effective rule's sys_id, or null."),
				"rule_name":         newComputedString("The effective rule's name, or null."),
				"requests_per_hour": newComputedInt64("The effective rule's limit, or null."),
				"overridden_rule_ids": newStringList("The other active rules that apply to the user, in descending " +
					"order of precedence."),
				"roles": newStringList("The names of the user's roles, including inherited roles, sorted. The user " +
					"`guest` always has `public`."),
				"reason": newComputedString(
					"Why that rule has precedence, or why none applies. It also reports if only another version of " +
						"the route has a rule.",
				),
			},
		},
	}
}

// readEffectiveLimit sets the computed attributes of model from the rule that has precedence for its user and endpoint.
func readEffectiveLimit(ctx context.Context, c *connection, model *effectiveLimitModel, _ *diag.Diagnostics) error {
	endpoint := ratelimit.ParseStoredEndpoint(model.Endpoint.ValueString())
	if err := c.store.CheckRoutes(ctx, endpoint); err != nil {
		return err
	}
	rulesByEndpoint, err := c.store.ListRulesByEndpoint(ctx, endpoint.Canonical)
	if err != nil {
		return err
	}
	rules, _, err := c.store.ListVisibleRules(ctx) // reason can refer to a rule on another version of the route
	if err != nil {
		return err
	}
	principal, err := c.traffic.ResolveFilterPrincipal(ctx, ratelimit.SingleUser, model.User.ValueString())
	if err != nil {
		return err
	}
	roles := ratelimit.NewLimits(rulesByEndpoint[endpoint.Canonical]).Roles()
	users, err := c.directory.LoadRoles(ctx, []ratelimit.Principal{principal}, roles)
	if err != nil {
		return err
	}
	user := users[0]

	decision := ratelimit.ResolvePrecedence(rules, endpoint, user)
	model.Limited = types.BoolValue(decision.EffectiveRule != nil)
	model.Reason = types.StringValue(ratelimit.ExplainPrecedence(rules, endpoint, user))
	if effectiveRule := decision.EffectiveRule; effectiveRule != nil {
		model.RuleID = types.StringValue(effectiveRule.ID)
		model.RuleName = types.StringValue(effectiveRule.Name)
		model.RequestsPerHour = types.Int64Value(effectiveRule.Limit)
	}
	model.OverriddenRuleIDs, model.Roles = []string{}, []string{}
	for _, rule := range decision.Overridden {
		model.OverriddenRuleIDs = append(model.OverriddenRuleIDs, rule.ID)
	}
	for _, role := range user.Roles {
		model.Roles = append(model.Roles, role.Label())
	}
	slices.Sort(model.Roles)
	return nil
}
