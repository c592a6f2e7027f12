package provider

import (
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
)

// The values of on_throttle.
const (
	onThrottleError = "error"
	onThrottleWarn  = "warn"
)

// sharedPolicyModel holds the attributes that every policy resource has.
type sharedPolicyModel struct {
	OnThrottle      types.String `tfsdk:"on_throttle"`
	MinEvidenceDays types.Number `tfsdk:"min_evidence_days"`
	API             types.String `tfsdk:"api"`
	EffectiveLimits types.Map    `tfsdk:"effective_limits"`
	Drift           types.List   `tfsdk:"drift"`
	AdoptedRules    types.Int64  `tfsdk:"adopted_rules"`
	Instance        types.String `tfsdk:"instance"`
}

// withSharedPolicyAttributes adds the attributes of [sharedPolicyModel] to attributes, and returns it.
func withSharedPolicyAttributes(attributes map[string]schema.Attribute) map[string]schema.Attribute {
	maps.Copy(attributes, map[string]schema.Attribute{
		"on_throttle": schema.StringAttribute{
			Optional:   true,
			Computed:   true,
			Default:    stringdefault.StaticString(onThrottleError),
			Validators: newOneOfValidators(onThrottleError, onThrottleWarn),
			MarkdownDescription: "What a plan does when it would throttle a recorded caller, end an emergency " +
				"block or lack evidence: `error`, the default, or `warn`.",
		},
		"min_evidence_days": schema.NumberAttribute{
			Optional:   true,
			Validators: newIntegerValidators(0, maxRetentionDays),
			MarkdownDescription: "With a value of N, a reduction fails unless each of the 24 hours of the day " +
				"was observed on its endpoint on N of the last 2N days. A reduction of only accepted users' " +
				"limits is exempt. A value above 1 requires the provider's `history`.",
		},
		"api": schema.StringAttribute{
			Optional:   true,
			Validators: notBlankValidators,
			MarkdownDescription: "The API's title, for new rules on endpoints outside the Table, Aggregate and " +
				"Import Set APIs. Set it where the account cannot read the instance's API catalogue.",
		},
		// As a nested attribute, this would crash Terraform 1.5 when it generates configuration.
		"drift": schema.ListAttribute{
			Computed:    true,
			ElementType: driftType,
			MarkdownDescription: "How the instance differs from the policy as last applied. Every plan " +
				"empties it, and the apply reverts each entry.",
		},
		"adopted_rules": schema.Int64Attribute{
			Computed: true,
			MarkdownDescription: "The number of existing rules that the policy has adopted, or null for none. If " +
				"one that a plan adopts is deleted before the apply, this number differs and Terraform stops.",
		},
		"instance": schema.StringAttribute{
			Computed:            true,
			MarkdownDescription: "The host name of the instance that holds the rules, and any path prefix.",
		},
		"effective_limits": schema.MapAttribute{
			Computed:    true,
			ElementType: types.NumberType,
			MarkdownDescription: "The requests per hour of each rule that the resource owns. A refresh reads it from " +
				"the instance and a plan from the configuration, so the plan shows every limit that changes. A key " +
				"is the endpoint, a space, and `all_users`, `role:NAME` or `user:NAME`.",
		},
	})
	return attributes
}

// newSharedPolicyModel returns the shared attributes of an imported or listed policy on the instance at host.
func newSharedPolicyModel(host string) sharedPolicyModel {
	return sharedPolicyModel{
		OnThrottle:      types.StringValue(onThrottleError),
		EffectiveLimits: types.MapNull(types.NumberType),
		Drift:           newDriftValue(nil),
		Instance:        types.StringValue(host),
	}
}

func (m *sharedPolicyModel) shared() *sharedPolicyModel { return m }

// addToConfig sets the arguments of m in config, and returns it. others is the resource's own arguments that the
// gate needs.
func (m *sharedPolicyModel) addToConfig(config *policy.Config, others ...attr.Value) *policy.Config {
	config.API = m.API.ValueString()
	config.WarnOnly = m.OnThrottle.ValueString() == onThrottleWarn
	config.MinEvidenceDays = toInt64(m.MinEvidenceDays)
	config.HasUnknownValues = slices.ContainsFunc(append(others, m.OnThrottle, m.MinEvidenceDays), isPartlyUnknown)
	return config
}

// setPlanned sets the computed attributes that result determines, and makes the others unknown.
func (m *sharedPolicyModel) setPlanned(result policy.PlanResult) {
	m.EffectiveLimits, m.AdoptedRules = types.MapUnknown(types.NumberType), types.Int64Unknown()
	if result.EffectiveLimits != nil {
		m.EffectiveLimits = newLimitMap(result.EffectiveLimits)
	}
	if result.AdoptedCount != nil {
		m.AdoptedRules = newAdoptedRulesValue(*result.AdoptedCount)
	}
}

// fillUnknown sets the computed attributes that the plan left unknown from state.
func (m *sharedPolicyModel) fillUnknown(state *policy.State) {
	if m.EffectiveLimits.IsUnknown() {
		m.EffectiveLimits = newLimitMap(state.EffectiveLimits)
	}
	if m.AdoptedRules.IsUnknown() {
		m.AdoptedRules = newAdoptedRulesValue(state.AdoptedCount)
	}
}

// newAdoptedRulesValue returns count, or null if it is 0, which keeps the attribute out of most plans.
func newAdoptedRulesValue(count int64) types.Int64 {
	if count == 0 {
		return types.Int64Null()
	}
	return types.Int64Value(count)
}
