package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

const (
	defaultViolationLimit = 1000
	maxViolationLimit     = 100_000
)

type violationsModel struct {
	trafficFilterModel
	User       types.String     `tfsdk:"user"`
	Limit      types.Number     `tfsdk:"limit"`
	Total      types.Int64      `tfsdk:"total"`
	ByUser     map[string]int64 `tfsdk:"by_user"`
	ByRule     map[string]int64 `tfsdk:"by_rule"`
	Violations []violationModel `tfsdk:"violations"`
}

type violationModel struct {
	trafficModel
	ID         string       `tfsdk:"id"`
	OccurredAt types.String `tfsdk:"occurred_at"`
}

func newViolationsDataSource() datasource.DataSource {
	totals := func(description string) schema.Attribute {
		return schema.MapAttribute{Computed: true, ElementType: types.Int64Type, MarkdownDescription: description}
	}
	return &dataSource[violationsModel]{
		typeSuffix: "_rate_limit_violations", subject: "rate limit violations", read: readViolations,
		schema: schema.Schema{
			MarkdownDescription: "Lists violations: requests that a rule rejected with 429. " +
				"The instance clears its violations every two weeks.",
			Attributes: withTrafficFilter("Only violations at or after this time.", dataSourceAttributes{
				"user": userFilterAttribute,
				"limit": newLimitAttribute(
					"The maximum number of entries in `violations`. It does not affect the totals.",
					defaultViolationLimit,
					maxViolationLimit,
				),
				"total": newComputedInt64("The number of violations that match."),
				"by_user": totals(
					"The number of violations for each user, by the same name or sys_id as in `violations`.",
				),
				"by_rule": totals("The number of violations for each rule, by sys_id."),
				"violations": newComputedList(
					"The newest `limit` violations, newest first.",
					withTrafficAttributes(dataSourceAttributes{
						"id":          newComputedString("The violation's sys_id."),
						"occurred_at": newComputedString("When the request was rejected, in RFC 3339 and UTC."),
					}),
				),
			}),
		},
	}
}

func readViolations(ctx context.Context, c *connection, model *violationsModel, _ *diag.Diagnostics) error {
	filter, err := buildTrafficFilter(ctx, c, model.trafficFilterModel, model.User)
	if err != nil {
		return err
	}
	if model.Limit.IsNull() {
		model.Limit = newNumberValue(defaultViolationLimit)
	}
	rules, err := getVisibleRulesByID(ctx, c)
	if err != nil {
		return err
	}
	found, err := c.traffic.ListViolations(ctx, filter, int(toInt64(model.Limit)))

	var labels ratelimit.Labeler
	for _, violationTotal := range found.Totals {
		labels.Add(violationTotal.User)
	}
	var total int64
	model.ByUser, model.ByRule = map[string]int64{}, map[string]int64{}
	for _, violationTotal := range found.Totals {
		total += violationTotal.Count
		model.ByUser[labels.Label(violationTotal.User)] += violationTotal.Count
		model.ByRule[violationTotal.RuleID] += violationTotal.Count
	}
	model.Total = types.Int64Value(total)
	model.Violations = make([]violationModel, len(found.Newest))
	for i, v := range found.Newest {
		model.Violations[i] = violationModel{
			trafficModel: newTrafficModel(v.RuleID, rules[v.RuleID], v.User, &labels),
			ID:           v.ID,
			OccurredAt:   toNullableTime(v.OccurredAt),
		}
	}
	return err
}
