package provider

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

// trafficFilterModel holds the arguments shared by the counts, violations and usage data sources.
type trafficFilterModel struct {
	RuleID types.String `tfsdk:"rule_id"`
	Since  types.String `tfsdk:"since"`
}

// trafficModel identifies the user and the rule of a count or violation.
type trafficModel struct {
	RuleID   types.String `tfsdk:"rule_id"`
	RuleName types.String `tfsdk:"rule_name"`
	Endpoint types.String `tfsdk:"endpoint"`
	User     string       `tfsdk:"user"`
	UserID   string       `tfsdk:"user_id"`
}

var userFilterAttribute = schema.StringAttribute{
	Optional: true, Validators: notBlankValidators,
	MarkdownDescription: "Only this user, by `user_name` or sys_id. An unknown user is an error.",
}

const userDescription = "The user's `user_name`. It is their sys_id where the name cannot be read, could not be " +
	"pasted into a configuration, or is shared with another user in the result."

const sinceTrafficDescription = "Only hours that end after this time, and violations from this time on."

func newSinceAttribute(description string) schema.Attribute {
	return schema.StringAttribute{
		Optional:   true,
		Validators: sinceValidators,
		MarkdownDescription: description + " An RFC 3339 time, or a duration before now such as `24h` or `90d`. " +
			"Defaults to all retained data.",
	}
}

var untilAttribute = schema.StringAttribute{
	Optional:   true,
	Validators: sinceValidators,
	MarkdownDescription: "Only hours that start before this time, and violations before it, in the format of " +
		"`since`. Defaults to now. A day in the history matches if its peak hour does.",
}

// setUntil sets filter.Until from until, which may be null. It returns an error if the range is empty.
func setUntil(ctx context.Context, c *connection, filter *traffic.Filter, until types.String) (err error) {
	if filter.Until, err = resolveTimeBound(ctx, c, until); err != nil {
		return err
	}
	if !filter.Until.IsZero() && !filter.Until.After(filter.Since) {
		return fmt.Errorf("until (%s) must be later than since (%s)",
			textfmt.FormatTime(filter.Until), textfmt.FormatTime(filter.Since))
	}
	return nil
}

// resolveTimeBound parses bound relative to the instance's clock. It returns the zero time for null.
func resolveTimeBound(ctx context.Context, c *connection, bound types.String) (time.Time, error) {
	if bound.IsNull() {
		return time.Time{}, nil
	}
	if _, _, err := c.store.ListVisibleRules(ctx); err != nil { // the response sets the instance time
		return time.Time{}, err
	}
	return usage.ParseTimeBound(bound.ValueString(), c.traffic.Now())
}

func withTrafficFilter(sinceDescription string, others dataSourceAttributes) dataSourceAttributes {
	others["rule_id"] = schema.StringAttribute{
		Optional: true, Validators: notBlankValidators,
		MarkdownDescription: "Only the rule with this sys_id. An unknown rule is an error.",
	}
	others["since"] = newSinceAttribute(sinceDescription)
	return others
}

func withTrafficAttributes(others dataSourceAttributes) dataSourceAttributes {
	maps.Copy(others, dataSourceAttributes{
		"rule_id":   newComputedString(ruleDescriptions["id"]),
		"rule_name": newComputedString("The rule's name, or null if the rule is deleted."),
		"endpoint":  newComputedString("The rule's endpoint, or null if the rule is deleted."),
		"user":      newComputedString(userDescription),
		"user_id":   newComputedString("The user's sys_id."),
	})
	return others
}

// buildTrafficFilter converts model and user to a filter. An unknown rule or user is an error, not an empty result.
func buildTrafficFilter(
	ctx context.Context,
	c *connection,
	model trafficFilterModel,
	user types.String,
) (traffic.Filter, error) {
	var filter traffic.Filter
	if !model.RuleID.IsNull() {
		rule, err := c.store.GetRuleByID(ctx, normalizeSysID(model.RuleID.ValueString()))
		if err != nil {
			return filter, err
		}
		filter.RuleIDs = traffic.NewIDSet(rule.ID)
	}
	since, err := resolveTimeBound(ctx, c, model.Since)
	if err != nil {
		return filter, err
	}
	filter.Since = since
	userID, err := resolvePrincipalID(ctx, c, ratelimit.SingleUser, user)
	if userID != "" {
		filter.UserIDs = traffic.NewIDSet(userID)
	}
	return filter, err
}

func getVisibleRulesByID(ctx context.Context, c *connection) (map[string]ratelimit.Rule, error) {
	rules, _, err := c.store.ListVisibleRules(ctx)
	return ratelimit.RulesByID(rules), err
}

func newTrafficModel(
	ruleID string,
	rule ratelimit.Rule,
	user ratelimit.Principal,
	labels *ratelimit.Labeler,
) trafficModel {
	return trafficModel{
		RuleID: toNullableString(
			ruleID,
		),
		RuleName: toNullableString(rule.Name),
		Endpoint: toNullableString(rule.Endpoint.Canonical),
		User:     labels.Label(user),
		UserID:   user.ID,
	}
}

func toNullableTime(at time.Time) types.String {
	if at.IsZero() {
		return types.StringNull()
	}
	return types.StringValue(textfmt.FormatTime(at))
}
