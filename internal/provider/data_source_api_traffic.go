package provider

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

const (
	defaultAPICallerLimit = 100
	maxAPICallerLimit     = 10_000
)

type apiTrafficModel struct {
	Since   types.String     `tfsdk:"since"`
	User    types.String     `tfsdk:"user"`
	APIName types.String     `tfsdk:"api_name"`
	Limit   types.Number     `tfsdk:"limit"`
	Total   types.Int64      `tfsdk:"total"`
	Callers []apiCallerModel `tfsdk:"callers"`
}

type apiCallerModel struct {
	User     string `tfsdk:"user"`
	UserID   string `tfsdk:"user_id"`
	APIName  string `tfsdk:"api_name"`
	Version  string `tfsdk:"version"`
	Method   string `tfsdk:"method"`
	Resource string `tfsdk:"resource"`
	Requests int64  `tfsdk:"requests"`
}

func newAPITrafficDataSource() datasource.DataSource {
	return &dataSource[apiTrafficModel]{
		typeSuffix: "_api_traffic",
		subject:    "API traffic",
		read:       readAPITraffic,
		schema: schema.Schema{
			MarkdownDescription: "Lists the callers with the most API requests, whether or not a rule counts them. " +
				"These are daily totals, which the instance keeps for 33 days. They cannot be matched to endpoints, " +
				"so the gate does not use them. It needs the Aggregate API, and the role `api_analytics_read`.",
			Attributes: dataSourceAttributes{
				"since": newSinceAttribute("Only days that end after this time."),
				"user":  userFilterAttribute,
				"api_name": schema.StringAttribute{
					Optional: true, Validators: newParseValidators(parseAPIName),
					MarkdownDescription: "Only the API with this namespace and ID, such as `now/table`.",
				},
				"limit": newLimitAttribute("The maximum number of entries in `callers`. It does not affect `total`.",
					defaultAPICallerLimit, maxAPICallerLimit),
				"total": newComputedInt64("The request total of all matching callers."),
				"callers": newComputedList("One entry for each user, API, version, method and resource, busiest "+
					"first.", dataSourceAttributes{
					"user":     newComputedString(userDescription),
					"user_id":  newComputedString("The user's sys_id."),
					"api_name": newComputedString("The API's namespace and ID."),
					"version":  newComputedString("The API's version, as the instance stores it."),
					"method":   newComputedString("The HTTP method."),
					"resource": newComputedString("The resource, as the instance stores it."),
					"requests": newComputedInt64("The requests on the days that match."),
				}),
			},
		},
	}
}

// parseAPIName returns the API name in text, which may have the "/api/" prefix of a URL path.
func parseAPIName(text string) (string, error) {
	name := strings.Trim(strings.TrimPrefix(strings.TrimSpace(text), "/api/"), "/")
	if name == "" {
		return "", errBlank
	}
	return name, servicenow.CheckValue(name)
}

func readAPITraffic(ctx context.Context, c *connection, model *apiTrafficModel, diags *diag.Diagnostics) error {
	sample, err := c.traffic.SampleAnalytics(ctx)
	if err != nil {
		return err
	}
	var filter traffic.AnalyticsFilter
	filter.APIName, _ = parseAPIName(model.APIName.ValueString()) // fails only for null, after validation
	if filter.UserID, err = resolvePrincipalID(ctx, c, ratelimit.SingleUser, model.User); err != nil {
		return err
	}
	if !model.Since.IsNull() {
		if filter.Since, err = usage.ParseTimeBound(model.Since.ValueString(), c.traffic.Now()); err != nil {
			return err
		}
	}
	if model.Limit.IsNull() {
		model.Limit = newNumberValue(defaultAPICallerLimit)
	}
	found, err := sample.SumRequests(ctx, filter, int(toInt64(model.Limit)))
	if err != nil {
		return err
	}
	if found.UndatedRows > 0 {
		diags.AddWarning("Skipped API analytics rows with an empty date", fmt.Sprintf(
			"The totals exclude %s of %s with an empty start_period.",
			textfmt.Pluralize(int(found.UndatedRows), "row"), traffic.AnalyticsTable.Name))
	}
	if found.UncountedRows > 0 {
		diags.AddWarning("API traffic totals are incomplete", fmt.Sprintf(
			"The Aggregate API omitted %s of %s that the Table API reports, so the totals are lower bounds. Grant the "+
				"account report_view and read access to every row of that table.",
			textfmt.Pluralize(int(found.UncountedRows), "row"), traffic.AnalyticsTable.Name))
	}
	if found.Total == 0 {
		diags.AddWarning("No API traffic is recorded", "The instance may still have had traffic. Collection may be "+
			"disabled for the instance or for one API: see the property com.glide.api.stats.enabled, and the API's "+
			"entry under System Web Services > Inclusion List. Also check api_name, if it is set.")
	}

	var labels ratelimit.Labeler
	for _, caller := range found.TopCallers {
		labels.Add(caller.User)
	}
	model.Total, model.Callers = types.Int64Value(found.Total), make([]apiCallerModel, len(found.TopCallers))
	for i, caller := range found.TopCallers {
		model.Callers[i] = apiCallerModel{
			User: cmp.Or(
				labels.Label(caller.User),
				clearedReference,
			),
			UserID:   caller.User.ID,
			Requests: caller.Requests,
			APIName:  caller.APIName,
			Version:  caller.Version,
			Method:   caller.Method,
			Resource: caller.Resource,
		}
	}
	return nil
}

func getAnalyticsErrorHint(err error) string {
	switch {
	case errs.Is[*traffic.AnalyticsAccessError](err):
		return "The account needs the Aggregate API, and read access to all of " + traffic.AnalyticsTable.Name +
			". ServiceNow's role for that is api_analytics_read. The Aggregate API also checks the table's " +
			"report_view ACLs."
	case errs.Is[*servicenow.TooManyGroupsError](err):
		return "Narrow the query with since, user or api_name."
	}
	return ""
}
