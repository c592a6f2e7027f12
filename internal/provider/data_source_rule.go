package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// auditDescriptions describes the audit attributes. Only data sources have them, because in a resource they would add a
// diff to every update.
var auditDescriptions = map[string]string{
	"created_by": "The `user_name` of the rule's creator, or null if that cannot be read.",
	"updated_by": "The `user_name` of the user who last updated the rule, or null if that cannot be read.",
	"updated_at": "When the rule was last updated, in RFC 3339 and UTC, or null if that cannot be read.",
}

type auditedRuleModel struct {
	ruleModel
	CreatedBy types.String `tfsdk:"created_by"`
	UpdatedBy types.String `tfsdk:"updated_by"`
	UpdatedAt types.String `tfsdk:"updated_at"`
}

func newAuditedRuleModel(rule ratelimit.Rule, label, host string) auditedRuleModel {
	return auditedRuleModel{
		ruleModel: newRuleModel(rule, label, host),
		CreatedBy: toNullableString(rule.Audit.CreatedBy),
		UpdatedBy: toNullableString(rule.Audit.UpdatedBy),
		UpdatedAt: toNullableTime(rule.Audit.UpdatedAt),
	}
}

func newRuleDataSource() datasource.DataSource {
	attributes := newComputedRuleAttributes()
	attributes["id"] = schema.StringAttribute{
		Optional:            true,
		Computed:            true,
		MarkdownDescription: ruleDescriptions["id"] + " Set this or `name`.",
		Validators: append(
			[]validator.String{stringvalidator.ExactlyOneOf(path.MatchRoot("name"))},
			notBlankValidators...),
	}
	attributes["name"] = schema.StringAttribute{
		Optional:   true,
		Computed:   true,
		Validators: notBlankValidators,
		MarkdownDescription: ruleDescriptions["name"] +
			" Set this or `id`. A name that several rules share is an error.",
	}
	return &dataSource[auditedRuleModel]{
		typeSuffix: ruleTypeSuffix, subject: "rate limit rule", read: readRule,
		schema: schema.Schema{MarkdownDescription: "One rate limit rule, by sys_id or name.", Attributes: attributes},
	}
}

// newComputedRuleAttributes returns the attributes of auditedRuleModel, all computed.
func newComputedRuleAttributes() dataSourceAttributes {
	attributes := dataSourceAttributes{}
	for name, description := range ruleDescriptions {
		attributes[name] = newComputedString(description)
	}
	for name, description := range auditDescriptions {
		attributes[name] = newComputedString(description)
	}
	attributes["requests_per_hour"] = schema.NumberAttribute{
		Computed:            true,
		MarkdownDescription: ruleDescriptions["requests_per_hour"],
	}
	attributes["active"] = schema.BoolAttribute{Computed: true, MarkdownDescription: ruleDescriptions["active"]}
	return attributes
}

// readRule sets model to the rule that its id or name identifies.
func readRule(ctx context.Context, c *connection, model *auditedRuleModel, _ *diag.Diagnostics) error {
	getRule, reference := c.store.GetRuleByID, normalizeSysID(model.ID.ValueString())
	if model.ID.IsNull() {
		getRule, reference = c.store.GetRuleByName, model.Name.ValueString()
	}
	stored, err := getRule(ctx, reference)
	*model = newAuditedRuleModel(stored.Rule, ratelimit.LabelOf(stored.Audience.Principal), c.host)
	return err
}
