package provider

import (
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

func TestRuleDescriptions_WrittenAttributes_AreAllDescribed(t *testing.T) {
	for _, attribute := range store.WrittenAttributes() {
		if ruleDescriptions[attribute] == "" {
			t.Errorf(`ruleDescriptions[%q] is empty, expected a description`, attribute)
		}
	}
}

func TestRuleModel_EveryAttribute_RoundTrips(t *testing.T) {
	isSet := map[string]bool{}
	for endpoint, kind := range map[string]ratelimit.AudienceKind{
		"GET /now/v2/table/incident": ratelimit.SingleUser, "POST /now/import/imp_user": ratelimit.UsersWithRole,
	} {
		rule := ratelimit.Rule{
			ID:       "id",
			Name:     "name",
			Endpoint: ratelimit.ParseStoredEndpoint(endpoint),
			API:      "API",
			Limit:    5,
			Active:   true,
			Audience: ratelimit.Audience{
				Kind:      kind,
				Principal: ratelimit.Principal{ID: "1", Name: "ann"},
			},
			Scope: "global",
		}
		model := newRuleModel(rule, "ann", "host")
		if model.toRule() != rule {
			t.Errorf("toRule() = %+v, expected %+v", model.toRule(), rule)
		}
		for field, value := range reflect.ValueOf(model).Fields() {
			isSet[field.Tag.Get("tfsdk")] = isSet[field.Tag.Get("tfsdk")] || !value.IsZero()
		}
	}
	for attribute := range ruleDescriptions {
		if !isSet[attribute] {
			t.Errorf("newRuleModel() never sets %s, expected a value", attribute)
		}
	}
}

func TestRuleModel_MergeActual_KeepsOnlyEquivalentValues(t *testing.T) {
	configured := ruleModel{
		Name: types.StringValue(" a "), Endpoint: types.StringValue("get /api/now/v2/table/incident"),
		API: types.StringValue("table api"), RequestsPerHour: newNumberValue(5),
		ApplyTo: types.StringValue("single_user"), User: types.StringValue("ITIL"),
	}
	equivalent := ratelimit.Rule{
		Name: "a", Endpoint: ratelimit.ParseStoredEndpoint(incidentEndpoint), API: "Table API",
		Audience: ratelimit.Audience{Kind: ratelimit.SingleUser, ID: unknownSysID, Name: "itil"},
	}
	different := ratelimit.Rule{
		Name: "b", Endpoint: ratelimit.ParseStoredEndpoint("GET /x_acme/orders"), API: "Orders",
		Audience: ratelimit.Audience{Kind: ratelimit.SingleUser, ID: unknownSysID, Name: "agent"},
	}
	for name, test := range map[string]struct {
		actual              ratelimit.Rule
		isAudienceUnchanged bool
		expected            [4]string // name, endpoint, api, user
	}{
		"equivalent":   {equivalent, false, [4]string{" a ", "get /api/now/v2/table/incident", "table api", "ITIL"}},
		"different":    {different, false, [4]string{"b", "GET /x_acme/orders", "Orders", "agent"}},
		"renamed user": {different, true, [4]string{"b", "GET /x_acme/orders", "Orders", "ITIL"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := configured.mergeActual(test.actual, "host", test.isAudienceUnchanged)
			values := [4]string{
				m.Name.ValueString(),
				m.Endpoint.ValueString(),
				m.API.ValueString(),
				m.User.ValueString(),
			}
			if values != test.expected {
				t.Errorf("mergeActual() = %q, expected %q", values, test.expected)
			}
		})
	}
}
