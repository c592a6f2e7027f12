package provider

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

type callersModel struct {
	User     types.String  `tfsdk:"user"`
	Endpoint types.String  `tfsdk:"endpoint"`
	Since    types.String  `tfsdk:"since"`
	Until    types.String  `tfsdk:"until"`
	Headroom types.Number  `tfsdk:"headroom"`
	ResetsAt types.String  `tfsdk:"resets_at"`
	Callers  []callerModel `tfsdk:"callers"`
}

type callerModel struct {
	trafficModel
	RequestsPerHour types.Int64   `tfsdk:"requests_per_hour"`
	CurrentRequests int64         `tfsdk:"current_requests"`
	PeakRequests    int64         `tfsdk:"peak_requests"`
	PeakHour        types.String  `tfsdk:"peak_hour"`
	Violations      int64         `tfsdk:"violations"`
	PeakDemand      int64         `tfsdk:"peak_demand"`
	LastSeen        types.String  `tfsdk:"last_seen"`
	Utilization     types.Float64 `tfsdk:"utilization"`
	SuggestedLimit  types.Int64   `tfsdk:"suggested_limit"`
}

func newCallersDataSource() datasource.DataSource {
	caller := withTrafficAttributes(dataSourceAttributes{
		"requests_per_hour": newComputedInt64("The limit of `rule_id`, or null if the rule is deleted or hidden."),
		"current_requests":  newComputedInt64("The requests counted in the current clock hour."),
		"peak_requests": newComputedInt64(
			"The most requests counted in one hour, or 0. For hours whose counts were cleared, " +
				"the history's demand is used.",
		),
		"peak_hour": newComputedString("The start of that hour, in RFC 3339 and UTC, or null."),
		"violations": newComputedInt64(
			"The number of requests that were rejected with 429, including those in the history.",
		),
		"peak_demand": newComputedInt64("The most requests that the user attempted in one hour, violations " +
			"included. It is a lower bound."),
		"last_seen": newComputedString("The start of the last hour in which the user is known to have called, " +
			"in RFC 3339 and UTC, or null."),
		"utilization": schema.Float64Attribute{
			Computed: true,
			MarkdownDescription: "`peak_requests` as a fraction of `requests_per_hour`, which can exceed 1. " +
				"Null if that limit is null or 0.",
		},
		"suggested_limit": newComputedInt64("`peak_demand` plus `headroom`, rounded up, in requests per hour. " +
			"It ignores the days in the history's `exclusions`. Null when no other day has traffic."),
	})
	caller["rule_id"] = newComputedString("The sys_id of the user's own active rule on the endpoint, or else of the " +
		"rule that last counted or rejected their requests. For a caller who is only in the history, it is the rule " +
		"that would limit them now, or null.")

	return &dataSource[callersModel]{
		typeSuffix: "_rate_limit_callers",
		subject:    "rate limit callers",
		read:       readCallers,
		schema: schema.Schema{
			MarkdownDescription: "Lists the demand, violations and suggested limit of each user on each endpoint. " +
				"It includes the provider's `history`.",
			Attributes: dataSourceAttributes{
				"user": userFilterAttribute,
				"endpoint": schema.StringAttribute{
					Optional:            true,
					Validators:          endpointValidators,
					MarkdownDescription: "Only this endpoint, in any spelling that the resources accept.",
				},
				"since":     newSinceAttribute(sinceTrafficDescription),
				"until":     untilAttribute,
				"headroom":  headroomAttribute,
				"resets_at": newComputedString("When the current clock hour ends, in RFC 3339 and UTC."),
				"callers": newComputedList(
					"One entry for each user and endpoint with any traffic, in descending order of "+
						"`violations` and then of `peak_demand`.",
					caller,
				),
			},
		},
	}
}

func readCallers(ctx context.Context, c *connection, model *callersModel, diags *diag.Diagnostics) error {
	filter, err := buildTrafficFilter(ctx, c, trafficFilterModel{Since: model.Since}, model.User)
	if err != nil {
		return err
	}
	if err := setUntil(ctx, c, &filter, model.Until); err != nil {
		return err
	}
	endpoint := ratelimit.ParseStoredEndpoint(model.Endpoint.ValueString()).Canonical
	if endpoint != "" {
		if err := c.store.CheckRoutes(ctx, ratelimit.ParseStoredEndpoint(endpoint)); err != nil {
			return err
		}
		if filter.RuleIDs, err = listEndpointRuleIDs(ctx, c, endpoint, diags); err != nil {
			return err
		}
	}
	historical, err := listHistoricalDemand(ctx, c, filter, endpoint, diags)
	if err != nil {
		return err
	}
	recorded, err := c.traffic.ReadTraffic(ctx, filter)
	if err != nil {
		return err
	}
	warnUnattributedViolations(ctx, c, filter, recorded, diags)

	currentHour := recorded.CurrentHour(c.traffic.Now())
	model.Headroom = resolveHeadroom(model.Headroom)
	model.ResetsAt = toNullableTime(currentHour.Add(time.Hour))
	// A rule that was moved to endpoint also has traffic on its former endpoint.
	callers := slices.DeleteFunc(recorded.ListCallers(currentHour, historical...), func(caller usage.Caller) bool {
		return endpoint != "" && caller.Rule.Endpoint.Canonical != endpoint
	})
	model.Callers, err = buildCallerModels(ctx, c, callers, model.Headroom, diags)
	return err
}

func buildCallerModels(
	ctx context.Context, c *connection, callers []usage.Caller, headroom types.Number, diags *diag.Diagnostics,
) ([]callerModel, error) {
	rules, hiddenRules, err := c.store.ListVisibleRules(ctx)
	if err != nil {
		return nil, err
	}
	visible := ratelimit.RulesByID(rules)
	var labels ratelimit.Labeler
	for _, caller := range callers {
		labels.Add(caller.User)
	}

	models := make([]callerModel, len(callers))
	for i, caller := range callers {
		models[i] = callerModel{
			trafficModel:    newTrafficModel(caller.Rule.ID, caller.Rule, caller.User, &labels),
			CurrentRequests: caller.CurrentRequests,
			PeakRequests:    caller.Peak.Requests,
			PeakHour:        toNullableTime(caller.Peak.Hour),
			Violations:      caller.Violations,
			PeakDemand:      caller.PeakDemand,
			LastSeen:        toNullableTime(caller.LastSeen),
		}
		if _, isVisible := visible[caller.Rule.ID]; isVisible {
			models[i].RequestsPerHour = types.Int64Value(caller.Rule.Limit)
			models[i].Utilization = computeUtilization(caller.Peak.Requests, caller.Rule.Limit)
		} else if caller.Rule.ID != "" && hiddenRules > 0 {
			diags.AddWarning(
				"Some callers' rules are hidden",
				"An ACL prevents this account from reading their limits, so "+
					"their requests_per_hour and suggested_limit are null, and their peak_demand may be too low.",
			)
			continue
		}
		if models[i].SuggestedLimit, err = suggestLimit(caller.Summary, headroom, diags); err != nil {
			return nil, err
		}
	}
	return models, nil
}

// listEndpointRuleIDs returns the sys_ids of the rules on endpoint, and of those that the history has seen there. It
// warns if the endpoint has no rule, because a mistyped endpoint would otherwise appear to have no traffic.
func listEndpointRuleIDs(
	ctx context.Context,
	c *connection,
	endpoint string,
	diags *diag.Diagnostics,
) (traffic.IDSet, error) {
	rules, err := c.store.ListRulesByEndpoint(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	ids := traffic.IDSet{}
	for _, rule := range rules[endpoint] {
		ids[rule.ID] = true
	}
	if len(ids) == 0 {
		diags.AddWarning(
			fmt.Sprintf("No rule counts the callers of %s", endpoint),
			"The instance counts requests only under a rule, and this endpoint has none. "+
				"Check its spelling and version.",
		)
	}
	if history := c.history.getMetadata(); history != nil {
		for _, id := range history.RuleEndpoints.ListRuleIDs([]string{endpoint}) {
			ids[id] = true
		}
	}
	return ids, nil
}
