package provider

import (
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

// newTestPolicyConfig returns a configuration with one override.
func newTestPolicyConfig() policy.Config {
	endpoints := []ratelimit.Endpoint{ratelimit.ParseStoredEndpoint(incidentEndpoint)}
	empty := map[string]int64{}
	return policy.Config{
		Endpoints: endpoints, AllUsers: new(int64(0)), Roles: map[string]int64{"itil": 2}, Users: empty,
		Overrides: []policy.Limits{{Endpoints: endpoints, Roles: empty, Users: map[string]int64{"admin": 3}}},
		Accepted:  empty,
	}
}

func TestNewPolicyModel_ToConfig_RoundTrips(t *testing.T) {
	expected := newTestPolicyConfig()
	if actual := newPolicyModel(expected, "host").toConfig(); !reflect.DeepEqual(*actual, expected) {
		t.Errorf("toConfig() = %+v, expected %+v", *actual, expected)
	}
}

func TestNewPolicyModel_EmptyCollections_AreNull(t *testing.T) {
	model := newPolicyModel(policy.Config{}, "host")
	for name, value := range map[string]attr.Value{
		"all_users": model.AllUsers, "roles": model.Roles, "users": model.Users, "overrides": model.Overrides,
	} {
		fixture.AssertEqual(t, name+" is null", value.IsNull(), true)
	}
}

func TestPolicyModelToConfig_NilModel_ReturnsNil(t *testing.T) {
	fixture.AssertEqual(t, "toConfig()", (*policyModel)(nil).toConfig(), nil)
}

func TestPolicyModelToConfig_UnknownArgument_SetsFlags(t *testing.T) {
	unknownEntry := types.MapValueMust(types.NumberType, map[string]attr.Value{"a": types.NumberUnknown()})
	unknownOverride := types.ListValueMust(overrideType, []attr.Value{types.ObjectUnknown(overrideType.AttrTypes)})
	for name, test := range map[string]struct {
		setUnknown                        func(*policyModel)
		hasUnknownValues, hasUnknownUsers bool
	}{
		"api":               {func(m *policyModel) { m.API = types.StringUnknown() }, false, false},
		"all_users":         {func(m *policyModel) { m.AllUsers = types.NumberUnknown() }, true, false},
		"roles":             {func(m *policyModel) { m.Roles = unknownEntry }, true, false},
		"on_throttle":       {func(m *policyModel) { m.OnThrottle = types.StringUnknown() }, true, false},
		"accept_throttling": {func(m *policyModel) { m.AcceptThrottling = unknownEntry }, true, false},
		"min_evidence_days": {func(m *policyModel) { m.MinEvidenceDays = types.NumberUnknown() }, true, false},
		"users":             {func(m *policyModel) { m.Users = unknownEntry }, true, true},
		"overrides":         {func(m *policyModel) { m.Overrides = unknownOverride }, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			model := newPolicyModel(newTestPolicyConfig(), "host")
			test.setUnknown(model)
			config := model.toConfig()
			fixture.AssertEqual(t, "HasUnknownValues", config.HasUnknownValues, test.hasUnknownValues)
			fixture.AssertEqual(t, "HasUnknownUsers", config.HasUnknownUsers, test.hasUnknownUsers)
		})
	}
}
