package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

type countsModel struct {
	trafficFilterModel
	User          types.String `tfsdk:"user"`
	TotalRequests types.Int64  `tfsdk:"total_requests"`
	Counts        []countModel `tfsdk:"counts"`
}

type countModel struct {
	trafficModel
	Hour     types.String `tfsdk:"hour"`
	Requests int64        `tfsdk:"requests"`
}

func newCountsDataSource() datasource.DataSource {
	return &dataSource[countsModel]{
		typeSuffix: "_rate_limit_counts", subject: "rate limit counts", read: readCounts,
		schema: schema.Schema{
			MarkdownDescription: "Lists the request count for each user, rule and hour. " +
				fmt.Sprintf(
					"The instance clears its counts daily. More than %d rows is an error; "+
						"the usage and callers data sources have no row limit.",
					traffic.MaxListedCounts,
				),
			Attributes: withTrafficFilter("Only hours that end after this time.", dataSourceAttributes{
				"user":           userFilterAttribute,
				"total_requests": newComputedInt64("The sum of `requests` over all of `counts`."),
				"counts": newComputedList(
					"One entry for each hour, rule and user, in that order.",
					withTrafficAttributes(dataSourceAttributes{
						"hour":     newComputedString("The start of the hour, in RFC 3339 and UTC."),
						"requests": newComputedInt64("The requests counted in that hour, which can exceed the limit."),
					}),
				),
			}),
		},
	}
}

func readCounts(ctx context.Context, c *connection, model *countsModel, _ *diag.Diagnostics) error {
	filter, err := buildTrafficFilter(ctx, c, model.trafficFilterModel, model.User)
	if err != nil {
		return err
	}
	rules, err := getVisibleRulesByID(ctx, c)
	if err != nil {
		return err
	}
	counts, err := c.traffic.ListCounts(ctx, filter)
	var labels ratelimit.Labeler
	for _, count := range counts {
		labels.Add(count.User)
	}
	var total int64
	model.Counts = make([]countModel, len(counts))
	for i, count := range counts {
		total += count.Requests
		model.Counts[i] = countModel{
			trafficModel: newTrafficModel(count.RuleID, rules[count.RuleID], count.User, &labels),
			Hour:         toNullableTime(count.Hour),
			Requests:     count.Requests,
		}
	}
	model.TotalRequests = types.Int64Value(total)
	return err
}
