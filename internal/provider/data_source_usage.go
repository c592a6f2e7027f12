package provider

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

type usageModel struct {
	trafficFilterModel
	Until         types.String     `tfsdk:"until"`
	Headroom      types.Number     `tfsdk:"headroom"`
	ObservedSince types.String     `tfsdk:"observed_since"`
	Rules         []ruleUsageModel `tfsdk:"rules"`
}

type ruleUsageModel struct {
	RuleID          string        `tfsdk:"rule_id"`
	RuleName        string        `tfsdk:"rule_name"`
	Endpoint        string        `tfsdk:"endpoint"`
	RequestsPerHour int64         `tfsdk:"requests_per_hour"`
	PeakRequests    int64         `tfsdk:"peak_requests"`
	PeakUser        types.String  `tfsdk:"peak_user"`
	PeakHour        types.String  `tfsdk:"peak_hour"`
	Utilization     types.Float64 `tfsdk:"utilization"`
	Violations      int64         `tfsdk:"violations"`
	SuggestedLimit  types.Int64   `tfsdk:"suggested_limit"`
}

func newUsageDataSource() datasource.DataSource {
	return &dataSource[usageModel]{
		typeSuffix: "_rate_limit_usage", subject: "rate limit usage", read: readUsage,
		schema: schema.Schema{
			MarkdownDescription: "Lists the peak utilization and a suggested limit for each rule. " +
				"It includes the provider's `history`, with each user under the rule that would limit them now.",
			Attributes: withTrafficFilter(sinceTrafficDescription, dataSourceAttributes{
				"until":    untilAttribute,
				"headroom": headroomAttribute,
				"observed_since": newComputedString(
					"The earliest hour that has a count or that the history observed, in RFC 3339 and UTC, or null. " +
						"Without a history it is at most a day ago, regardless of `since`.",
				),
				"rules": newComputedList("One entry for each rule, by name and then sys_id.", dataSourceAttributes{
					"rule_id":           newComputedString(ruleDescriptions["id"]),
					"rule_name":         newComputedString(ruleDescriptions["name"]),
					"endpoint":          newComputedString(ruleDescriptions["endpoint"]),
					"requests_per_hour": newComputedInt64(ruleDescriptions["requests_per_hour"]),
					"peak_requests": newComputedInt64(
						"The most requests that one user made in one hour, or 0 when nothing was recorded. " +
							"For hours whose counts were cleared, the history's demand is used.",
					),
					"peak_user": newComputedString("The user with `peak_requests`, or null."),
					"peak_hour": newComputedString("The start of that hour, in RFC 3339 and UTC, or null."),
					"utilization": schema.Float64Attribute{
						Computed: true,
						MarkdownDescription: "The peak as a fraction of the limit, which can exceed 1. " +
							"Null for a limit of 0.",
					},
					"violations": newComputedInt64(
						"The number of requests that the rule rejected with 429, including those in the history.",
					),
					"suggested_limit": newComputedInt64(
						"The most requests that one user attempted in an hour, violations included, " +
							"plus `headroom` and rounded up. It ignores the days in the history's `exclusions`. " +
							"Null when no other day has traffic.",
					),
				}),
			}),
		},
	}
}

func readUsage(ctx context.Context, c *connection, model *usageModel, diags *diag.Diagnostics) error {
	filter, err := buildTrafficFilter(ctx, c, model.trafficFilterModel, types.StringNull())
	if err != nil {
		return err
	}
	if err := setUntil(ctx, c, &filter, model.Until); err != nil {
		return err
	}
	recorded, err := c.traffic.ReadTraffic(ctx, filter)
	if err != nil {
		return err
	}
	rules := []ratelimit.Rule{recorded.Rules[normalizeSysID(model.RuleID.ValueString())]}
	if model.RuleID.IsNull() {
		if rules, err = listMatchingRules(ctx, c, ruleFilterModel{}, diags); err != nil {
			return err
		}
	}

	warnUnattributedViolations(ctx, c, filter, recorded, diags)
	model.Headroom = resolveHeadroom(model.Headroom)
	endpoint := recorded.Rules[normalizeSysID(model.RuleID.ValueString())].Endpoint.Canonical
	historical, err := listHistoricalDemand(ctx, c, filter, endpoint, diags)
	if err != nil {
		return err
	}
	observed := usage.TimeRange{First: recorded.OldestCountHour()}
	if decoded := c.history.getMetadata(); decoded != nil {
		for _, period := range decoded.MergeObservedHours().Since(filter.Since) {
			if from := time.Unix(period.From, 0); filter.Until.IsZero() || from.Before(filter.Until) {
				observed = observed.Union(usage.TimeRange{First: from})
			}
		}
	}
	model.ObservedSince = toNullableTime(observed.First)

	summaries := recorded.SummarizeByRule(historical...)
	var labels ratelimit.Labeler
	for _, user := range recorded.Counts.Users() {
		labels.Add(user)
	}
	model.Rules = make([]ruleUsageModel, len(rules))
	for i, rule := range rules {
		summary := cmp.Or(summaries[rule.ID], &usage.Summary{})
		entry := ruleUsageModel{
			RuleID:          rule.ID,
			RuleName:        rule.Name,
			Endpoint:        rule.Endpoint.Canonical,
			RequestsPerHour: rule.Limit,
			PeakRequests:    summary.Peak.Requests,
			PeakUser:        toNullableString(labels.Label(summary.Peak.User)),
			PeakHour:        toNullableTime(summary.Peak.Hour),
			Violations:      summary.Violations,
			Utilization:     computeUtilization(summary.Peak.Requests, rule.Limit),
		}
		if entry.SuggestedLimit, err = suggestLimit(*summary, model.Headroom, diags); err != nil {
			return err
		}
		model.Rules[i] = entry
	}
	return nil
}
