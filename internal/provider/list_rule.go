package provider

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

var _ list.ListResourceWithConfigure = (*ruleListResource)(nil)

// ruleListResource implements the servicenow_rate_limit_rule list resource.
type ruleListResource struct{ connectionHolder }

func (*ruleListResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + ruleTypeSuffix
}

func (*ruleListResource) ListResourceConfigSchema(
	_ context.Context,
	_ list.ListResourceSchemaRequest,
	resp *list.ListResourceSchemaResponse,
) {
	filters := map[string]schema.Attribute{
		"active": schema.BoolAttribute{Optional: true, MarkdownDescription: activeFilterDescription},
	}
	for name, filter := range ruleFilters {
		filters[name] = schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: filter.description,
			Validators:          filter.validators,
		}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Lists the instance's rate limit rules for `terraform query`, which can generate the " +
			"configuration that imports them. Requires Terraform 1.14 or later.",
		Attributes: filters,
	}
}

func (l *ruleListResource) List(ctx context.Context, req list.ListRequest, stream *list.ListResultsStream) {
	var (
		filter ruleFilterModel
		rules  []ratelimit.Rule
		keys   directory.AudienceKeys
	)
	diags := req.Config.Get(ctx, &filter)
	l.runOperation(ctx, &diags, "Unable to list rate limit rules", func(ctx context.Context) (err error) {
		if rules, err = listMatchingRules(ctx, l.connection, filter, &diags); err == nil && req.IncludeResource {
			keys, err = l.directory.ResolveAudienceKeys(ctx, rules)
		}
		return err
	})
	rules = filterImportableRules(rules, &diags)

	stream.Results = streamListResults("rules", rules, req.Limit, diags, func(rule ratelimit.Rule) list.ListResult {
		result := req.NewListResult(ctx)
		result.DisplayName = rule.Name
		result.Diagnostics.Append(result.Identity.Set(ctx, ruleIdentity{ID: rule.ID})...)
		if req.IncludeResource {
			result.Diagnostics.Append(
				result.Resource.Set(
					ctx,
					ruleResourceModel{ruleModel: newRuleModel(rule, keys[rule.Audience.Key()], l.host)},
				)...)
		}
		return result
	})
}

// filterImportableRules returns the rules that have a valid endpoint and audience, and adds a warning to diags that
// lists the others.
func filterImportableRules(rules []ratelimit.Rule, diags *diag.Diagnostics) []ratelimit.Rule {
	var skippedLines []string
	rules = slices.DeleteFunc(rules, func(rule ratelimit.Rule) bool {
		isImportable := rule.Endpoint.IsValid() && rule.Audience.Kind != ""
		if !isImportable {
			skippedLines = append(skippedLines, "  - "+rule.String())
		}
		return !isImportable
	})
	if len(skippedLines) > 0 {
		const detail = "The configuration cannot represent the endpoint or audience of these rules. " +
			"They remain unmanaged:\n\n"
		diags.AddWarning("Some rules cannot be adopted", detail+strings.Join(skippedLines, "\n"))
	}
	return rules
}
