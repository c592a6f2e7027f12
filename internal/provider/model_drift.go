package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

var driftType = types.ObjectType{AttrTypes: map[string]attr.Type{
	"problem":           types.StringType,
	"endpoint":          types.StringType,
	"audience":          types.StringType,
	"requests_per_hour": types.Int64Type,
	"rule_id":           types.StringType,
	"name":              types.StringType,
	"updated_by":        types.StringType,
	"updated_at":        types.StringType,
}}

type driftModel struct {
	Problem         string       `tfsdk:"problem"`
	Endpoint        string       `tfsdk:"endpoint"`
	Audience        string       `tfsdk:"audience"`
	RequestsPerHour types.Int64  `tfsdk:"requests_per_hour"`
	RuleID          types.String `tfsdk:"rule_id"`
	Name            types.String `tfsdk:"name"`
	UpdatedBy       types.String `tfsdk:"updated_by"`
	UpdatedAt       types.String `tfsdk:"updated_at"`
}

// newDriftValue returns the value of the drift attribute.
func newDriftValue(drift []reconcile.Drift) types.List {
	elements := make([]attr.Value, len(drift))
	for i, entry := range drift {
		limit := types.Int64Value(entry.Limit)
		if entry.Problem == reconcile.Missing {
			limit = types.Int64Null()
		}
		elements[i] = types.ObjectValueMust(driftType.AttrTypes, map[string]attr.Value{
			"problem":           types.StringValue(string(entry.Problem)),
			"endpoint":          types.StringValue(entry.Endpoint),
			"audience":          types.StringValue(entry.Audience),
			"requests_per_hour": limit,
			"rule_id":           toNullableString(entry.RuleID),
			"name":              toNullableString(entry.Name),
			"updated_by":        toNullableString(entry.UpdatedBy),
			"updated_at":        toNullableString(entry.UpdatedAt),
		})
	}
	return types.ListValueMust(driftType, elements)
}

// decodeDrift returns the entries of the drift attribute's value.
func decodeDrift(ctx context.Context, value types.List, diags *diag.Diagnostics) []reconcile.Drift {
	var entries []driftModel
	diags.Append(value.ElementsAs(ctx, &entries, false)...)
	var drift []reconcile.Drift
	for _, entry := range entries {
		drift = append(drift, reconcile.Drift{
			Problem:   reconcile.Problem(entry.Problem),
			Endpoint:  entry.Endpoint,
			Audience:  entry.Audience,
			Limit:     entry.RequestsPerHour.ValueInt64(),
			RuleID:    entry.RuleID.ValueString(),
			Name:      entry.Name.ValueString(),
			UpdatedBy: entry.UpdatedBy.ValueString(),
			UpdatedAt: entry.UpdatedAt.ValueString(),
		})
	}
	return drift
}
