package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// limitsModel is a set of limits on some endpoints: a policy's own, or an override's.
type limitsModel struct {
	Endpoints endpointSet  `tfsdk:"endpoints"`
	AllUsers  types.Number `tfsdk:"all_users"`
	Roles     types.Map    `tfsdk:"roles"`
	Users     types.Map    `tfsdk:"users"`
}

type policyModel struct {
	sharedPolicyModel
	limitsModel
	Overrides        types.List `tfsdk:"overrides"`
	UnmanagedUsers   nameSet    `tfsdk:"unmanaged_users"`
	AcceptThrottling types.Map  `tfsdk:"accept_throttling"`
}

type policyIdentity struct {
	Endpoints []string `tfsdk:"endpoints"`
}

var overrideType = types.ObjectType{AttrTypes: map[string]attr.Type{
	"endpoints": newEndpointSetType(),
	"all_users": types.NumberType,
	"roles":     types.MapType{ElemType: types.NumberType},
	"users":     types.MapType{ElemType: types.NumberType},
}}

func (*policyModel) typeSuffix() string { return policyTypeSuffix }

func (m *policyModel) setIdentity(ctx context.Context, identity *tfsdk.ResourceIdentity) diag.Diagnostics {
	return identity.Set(ctx, policyIdentity{Endpoints: ratelimit.CanonicalStrings(listKnownEndpoints(m.Endpoints))})
}

func (m *policyModel) listOwnershipArguments() map[string]attr.Value {
	return map[string]attr.Value{"endpoints": m.Endpoints, "unmanaged_users": m.UnmanagedUsers}
}

func (m *policyModel) keepEquivalent(prior *policyModel) {
	if m.Endpoints.isEquivalent(prior.Endpoints) {
		m.Endpoints = prior.Endpoints
	}
}

func (m *policyModel) addEndpoints(endpoints []ratelimit.Endpoint, _ *policyModel) {
	m.Endpoints = newEndpointSet(endpoints)
}

func (m *policyModel) toConfig() *policy.Config {
	if m == nil {
		return nil
	}
	config := &policy.Config{
		Limits:          m.toLimits(),
		Accepted:        decodeLimitMap(m.AcceptThrottling),
		HasUnknownUsers: isPartlyUnknown(m.Users) || isPartlyUnknown(m.Overrides),
	}
	for _, element := range m.Overrides.Elements() {
		config.Overrides = append(config.Overrides, decodeOverride(element).toLimits())
	}
	for _, text := range listKnownStrings(m.UnmanagedUsers.Elements()) {
		if entry, err := reconcile.ParseUnmanagedEntry(text); err == nil {
			config.Unmanaged = append(config.Unmanaged, entry)
		}
	}
	return m.addToConfig(config, m.Endpoints, m.AllUsers, m.Roles, m.Users, m.Overrides, m.UnmanagedUsers,
		m.AcceptThrottling)
}

// decodeOverride returns the attributes of element, which are all null if it is null or unknown.
func decodeOverride(element attr.Value) limitsModel {
	object, _ := element.(types.Object)
	attributes := object.Attributes()
	var model limitsModel
	model.Endpoints, _ = attributes["endpoints"].(endpointSet)
	model.AllUsers, _ = attributes["all_users"].(types.Number)
	model.Roles, _ = attributes["roles"].(types.Map)
	model.Users, _ = attributes["users"].(types.Map)
	return model
}

func (m limitsModel) toLimits() policy.Limits {
	limits := policy.Limits{
		Endpoints: listKnownEndpoints(m.Endpoints),
		Roles:     decodeLimitMap(m.Roles),
		Users:     decodeLimitMap(m.Users),
	}
	if !m.AllUsers.IsNull() {
		limits.AllUsers = new(toInt64(m.AllUsers))
	}
	return limits
}

// newPolicyModel returns the model of an imported or listed policy on the instance at host.
func newPolicyModel(config policy.Config, host string) *policyModel {
	model := &policyModel{
		sharedPolicyModel: newSharedPolicyModel(host),
		limitsModel:       newLimitsModel(config.Limits),
		Overrides:         types.ListNull(overrideType),
		UnmanagedUsers:    nameSet{types.SetNull(types.StringType)},
		AcceptThrottling:  types.MapNull(types.NumberType),
	}
	var overrides []attr.Value
	for _, override := range config.Overrides {
		limits := newLimitsModel(override)
		overrides = append(overrides, types.ObjectValueMust(overrideType.AttrTypes, map[string]attr.Value{
			"endpoints": limits.Endpoints, "all_users": limits.AllUsers, "roles": limits.Roles, "users": limits.Users,
		}))
	}
	if len(overrides) > 0 {
		model.Overrides = types.ListValueMust(overrideType, overrides)
	}
	return model
}

func newLimitsModel(limits policy.Limits) limitsModel {
	model := limitsModel{
		Endpoints: newEndpointSet(limits.Endpoints),
		Roles:     types.MapNull(types.NumberType),
		Users:     types.MapNull(types.NumberType),
	}
	if limits.AllUsers != nil {
		model.AllUsers = newNumberValue(*limits.AllUsers)
	}
	if len(limits.Roles) > 0 {
		model.Roles = newLimitMap(limits.Roles)
	}
	if len(limits.Users) > 0 {
		model.Users = newLimitMap(limits.Users)
	}
	return model
}
