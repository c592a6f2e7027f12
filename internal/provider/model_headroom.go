package provider

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

// headroomAttribute is a NumberAttribute, because the framework reports an infinite Float64 as a provider bug.
var headroomAttribute = schema.NumberAttribute{
	Optional:   true,
	Computed:   true,
	Validators: []validator.Number{numberValidator(validateHeadroom)},
	MarkdownDescription: fmt.Sprintf("The fraction that `suggested_limit` adds to the peak demand. "+
		"From 0 to %d; defaults to `%v`.", usage.MaxHeadroom, usage.DefaultHeadroom),
}

func validateHeadroom(number *big.Float) error { return usage.ValidateHeadroom(toFloat64(number)) }

func resolveHeadroom(headroom types.Number) types.Number {
	if headroom.IsNull() {
		return types.NumberValue(big.NewFloat(usage.DefaultHeadroom))
	}
	return headroom
}

// computeUtilization returns peakRequests as a fraction of limit, or null unless limit is positive.
func computeUtilization(peakRequests, limit int64) types.Float64 {
	if limit <= 0 {
		return types.Float64Null()
	}
	return types.Float64Value(float64(peakRequests) / float64(limit))
}

// suggestLimit returns the demand in summary increased by headroom, or null if there is no demand.
func suggestLimit(
	summary usage.Summary,
	headroom types.Number,
	diags *diag.Diagnostics,
) (types.Int64, error) {
	if summary.SizingDemand == 0 {
		return types.Int64Null(), nil
	}
	if summary.MayUnderstateDemand() {
		diags.AddWarning("A suggested limit omits hours with violations",
			"The instance has cleared the counts of hours with violations, and their rule has been updated "+
				"since. The limit at that time is unknown, and suggested_limit may be far too low. A history "+
				"keeps such hours.")
	}
	limit, err := usage.SuggestLimit(summary.SizingDemand, toFloat64(headroom.ValueBigFloat()))
	return types.Int64Value(limit), err
}

// warnUnattributedViolations warns about users with violations under a deleted or hidden rule, whose endpoint is
// unknown. If filter has RuleIDs, recorded omits those violations, so it reads them separately.
func warnUnattributedViolations(
	ctx context.Context, c *connection, filter traffic.Filter, recorded usage.Traffic, diags *diag.Diagnostics,
) {
	const summary = "Unable to attribute some violations to an endpoint"
	totals := recorded.ViolationTotals
	if filter.RuleIDs != nil {
		filter.RuleIDs = nil
		all, err := c.traffic.ListViolations(ctx, filter, 0)
		if err != nil {
			diags.AddWarning(
				summary,
				joinParagraphs("Unable to read the violations under deleted rules.", formatErrorDetail(err)),
			)
		}
		totals = all.Totals
	}
	var users []ratelimit.Principal
	recordedHistory := c.history.getMetadata()
	for _, total := range totals {
		_, isVisible := recorded.Rules[total.RuleID]
		if !isVisible && !recordedHistory.HasRecorded(total) {
			users = append(users, total.User)
		}
	}
	if len(users) > 0 {
		slices.SortFunc(users, ratelimit.ComparePrincipals)
		diags.AddWarning(summary, "These users have violations under a deleted or hidden rule. Unless "+
			"the history recorded that traffic in time, their suggested_limit omits it and may be far too "+
			"low:\n\n"+
			review.FormatUsers(slices.Compact(users)))
	}
}
