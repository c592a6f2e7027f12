package provider

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

type userPolicyModel struct {
	sharedPolicyModel
	User             types.String `tfsdk:"user"`
	Limits           types.Map    `tfsdk:"limits"`
	AcceptThrottling types.Number `tfsdk:"accept_throttling"`
}

type userPolicyIdentity struct {
	User string `tfsdk:"user"`
}

// newUserPolicyModel returns the model of an imported or listed user policy on the instance at host.
func newUserPolicyModel(config policy.Config, host string) *userPolicyModel {
	return &userPolicyModel{
		sharedPolicyModel: newSharedPolicyModel(host),
		User:              types.StringValue(*config.User),
		Limits:            newLimitMap(config.UserLimits()),
	}
}

func (*userPolicyModel) typeSuffix() string { return userPolicyTypeSuffix }

func (m *userPolicyModel) setIdentity(ctx context.Context, identity *tfsdk.ResourceIdentity) diag.Diagnostics {
	return identity.Set(ctx, userPolicyIdentity{User: m.User.ValueString()})
}

// listOwnershipArguments returns limits only if the whole map is unknown, since only its keys determine ownership.
func (m *userPolicyModel) listOwnershipArguments() map[string]attr.Value {
	if m.Limits.IsUnknown() {
		return map[string]attr.Value{"limits": m.Limits}
	}
	return nil
}

func (m *userPolicyModel) keepEquivalent(prior *userPolicyModel) {
	if !isPartlyUnknown(m.Limits) && !m.Limits.Equal(prior.Limits) && maps.Equal(m.parseLimits(), prior.parseLimits()) {
		m.Limits = prior.Limits
	}
}

func (m *userPolicyModel) addEndpoints(endpoints []ratelimit.Endpoint, plan *userPolicyModel) {
	limits, applied, planned := decodeLimitMap(m.Limits), m.parseLimits(), plan.parseLimits()
	for _, endpoint := range endpoints {
		if _, exists := applied[endpoint]; !exists {
			limits[endpoint.Canonical] = planned[endpoint]
		}
	}
	m.Limits = newLimitMap(limits)
}

func (m *userPolicyModel) parseLimits() map[ratelimit.Endpoint]int64 {
	limits := map[ratelimit.Endpoint]int64{}
	for key, limit := range decodeLimitMap(m.Limits) {
		limits[ratelimit.ParseStoredEndpoint(key)] = limit
	}
	return limits
}

func (m *userPolicyModel) toConfig() *policy.Config {
	if m == nil {
		return nil
	}
	config := policy.NewUserConfig(m.User.ValueString(), m.parseLimits())
	if !m.AcceptThrottling.IsNull() {
		config.Accepted = map[string]int64{*config.User: toInt64(m.AcceptThrottling)}
	}
	return m.addToConfig(config, m.User, m.Limits, m.AcceptThrottling)
}
