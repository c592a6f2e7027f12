package provider

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

type rulesModel struct {
	ruleFilterModel
	ExceptEndpoints []types.String     `tfsdk:"except_endpoints"`
	Rules           []auditedRuleModel `tfsdk:"rules"`
}

func newRulesDataSource() datasource.DataSource {
	attributes := dataSourceAttributes{
		"active": schema.BoolAttribute{Optional: true, MarkdownDescription: activeFilterDescription},
		"except_endpoints": schema.ListAttribute{
			Optional:    true,
			ElementType: types.StringType,
			Validators:  []validator.List{listvalidator.ValueStringsAre(endpointValidators...)},
			MarkdownDescription: "Excludes the rules on these endpoints, in any format that the rule resource " +
				"accepts.",
		},
		"rules": newComputedList("The matching rules, sorted by name and then sys_id.", newComputedRuleAttributes()),
	}
	for name, filter := range ruleFilters {
		attributes[name] = schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: filter.description,
			Validators:          filter.validators,
		}
	}
	return &dataSource[rulesModel]{
		typeSuffix: "_rate_limit_rules",
		subject:    "rate limit rules",
		read:       readRules,
		schema: schema.Schema{
			MarkdownDescription: "The instance's rate limit rules that match all configured filters.",
			Attributes:          attributes,
		},
	}
}

// readRules sets model.Rules to the rules that match the filters of model.
func readRules(ctx context.Context, c *connection, model *rulesModel, diags *diag.Diagnostics) error {
	rules, err := listMatchingRules(ctx, c, model.ruleFilterModel, diags)
	if err != nil {
		return err
	}
	isExcluded := map[string]bool{}
	for _, value := range model.ExceptEndpoints {
		if !value.IsNull() {
			isExcluded[ratelimit.ParseStoredEndpoint(value.ValueString()).Canonical] = true
		}
	}
	rules = slices.DeleteFunc(rules, func(rule ratelimit.Rule) bool { return isExcluded[rule.Endpoint.Canonical] })

	labels := map[ratelimit.AudienceKind]*ratelimit.Labeler{}
	for _, rule := range rules {
		labels[rule.Audience.Kind] = cmp.Or(labels[rule.Audience.Kind], &ratelimit.Labeler{})
		labels[rule.Audience.Kind].Add(rule.Audience.Principal)
	}
	model.Rules = make([]auditedRuleModel, len(rules))
	for i, rule := range rules {
		model.Rules[i] = newAuditedRuleModel(rule, labels[rule.Audience.Kind].Label(rule.Audience.Principal), c.host)
	}
	return nil
}
