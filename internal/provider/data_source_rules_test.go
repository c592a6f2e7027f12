package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestRulesDataSource_UnknownScope_WarningListsScopes(t *testing.T) {
	env := newProtocolEnv(t)
	scope := env.getServerRule("Shipped rule 00")["sys_scope"]
	env.readDataSource(newRulesDataSource(), blockArgs{"scope": "sn_shipped"}, nil).
		assertSuccess(`No rule has the scope "sn_shipped"`, "  - global\n", scope)
	env.readDataSource(newRulesDataSource(), blockArgs{"scope": scope}, nil).assertNoDiagnostics()

	for i := range 21 {
		env.AddRule(
			simulator.Row{"name": fmt.Sprint("scoped ", i), "sys_scope": fmt.Sprint("scope_", i), "type": "User"},
		)
	}
	env.readDataSource(newRulesDataSource(), blockArgs{"scope": "sn_shipped"}, nil).assertSuccess("  - and 3 more")
}

func TestRulesDataSource_ExceptEndpoints_AcceptsNonCanonicalForms(t *testing.T) {
	env := newProtocolEnv(t)
	const openOrders = "GET /x_acme/orders/open"
	env.AddRule(simulator.Row{"name": "excluded"})
	env.AddRule(simulator.Row{"name": "included", "table": "problem"})
	for _, endpoint := range []string{openOrders, openOrders + "/"} {
		env.AddRoute("Orders", "GET", strings.TrimPrefix(endpoint, "GET "))
		env.AddRule(simulator.Row{"name": endpoint, "api_resource": endpoint})
	}
	var model rulesModel
	env.readDataSource(newRulesDataSource(), blockArgs{
		"scope": "global", "except_endpoints": []any{"get /api/now/v2/table/Incident/", openOrders + "/", nil},
	}, &model).assertSuccess()
	var names []string
	for _, rule := range model.Rules {
		names = append(names, rule.Name.ValueString())
	}
	if expected := []string{openOrders, "included"}; !slices.Equal(names, expected) {
		t.Errorf("rule names = %q, expected %q", names, expected)
	}

	env.readDataSource(newRulesDataSource(), blockArgs{"except_endpoints": []string{"incident"}}, nil).
		assertError("Invalid except_endpoints")
}
