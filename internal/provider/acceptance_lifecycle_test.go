package provider

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

const acceptanceRuleAddress = ruleType + ".test"

// serverRuleCheck checks that the instance has exactly one test rule, and that it matches columns.
type serverRuleCheck struct {
	env     *acceptanceEnv
	columns record
}

func (c serverRuleCheck) CheckState(
	_ context.Context,
	_ statecheck.CheckStateRequest,
	resp *statecheck.CheckStateResponse,
) {
	rules := c.env.listTestRules()
	if len(rules) != 1 {
		resp.Error = fmt.Errorf("the instance has %d test rules, expected 1", len(rules))
		return
	}
	for column, expected := range c.columns {
		if actual := rules[0][column]; actual != expected {
			resp.Error = fmt.Errorf("column %s = %q, expected %q", column, actual, expected)
		}
	}
}

func TestAccCLI_RuleResource_Lifecycle(t *testing.T) {
	env := newAcceptanceEnv(t)
	formatConfig := func(endpoint, arguments string) string {
		return fmt.Sprintf(
			"resource %q \"test\" {\n name = %q\n endpoint = %q\n %s\n}",
			ruleType,
			env.prefix,
			fmt.Sprintf(endpoint, env.prefix),
			arguments,
		)
	}
	expectAction := func(action plancheck.ResourceActionType, checks ...plancheck.PlanCheck) resource.ConfigPlanChecks {
		return resource.ConfigPlanChecks{
			PreApply: append(checks, plancheck.ExpectResourceAction(acceptanceRuleAddress, action)),
		}
	}
	expectOnServer := func(columns record) []statecheck.StateCheck {
		return []statecheck.StateCheck{serverRuleCheck{env, columns}}
	}
	userConfig := formatConfig(
		"POST /now/import/%s",
		fmt.Sprintf(
			"requests_per_hour = 7\n apply_to = \"single_user\"\n user = %q\n active = false",
			env.currentUser["user_name"],
		),
	)

	test := env.newTestCase()
	test.CheckDestroy = func(*terraform.State) error {
		if remaining := env.listTestRules(); len(remaining) > 0 {
			return fmt.Errorf("rules remain after destroy: %v", remaining)
		}
		return nil
	}
	test.Steps = []resource.TestStep{
		{
			Config: formatConfig("get /api/now/v2/table/%s/", "requests_per_hour = 100\n apply_to = \"all_users\""),
			ConfigPlanChecks: expectAction(
				plancheck.ResourceActionCreate,
				plancheck.ExpectKnownValue(
					acceptanceRuleAddress,
					tfjsonpath.New("rest_api_resource"),
					knownvalue.StringExact("GET /now/v2/table/"+env.prefix),
				),
				plancheck.ExpectKnownValue(
					acceptanceRuleAddress,
					tfjsonpath.New("api"),
					knownvalue.StringExact("Table API"),
				),
				plancheck.ExpectUnknownValue(acceptanceRuleAddress, tfjsonpath.New("id")),
			),
			ConfigStateChecks: expectOnServer(
				record{"type": "All", "requests": "100", "active": "true", "version": "v2", "table": env.prefix},
			),
		},
		{
			Config: formatConfig(
				"GET /now/stats/%s",
				"requests_per_hour = 100\n apply_to = \"users_with_role\"\n role = \"rate_limit_admin\"\n "+
					"reset_trigger = \"1\"",
			),
			ConfigPlanChecks: expectAction(plancheck.ResourceActionUpdate),
			ConfigStateChecks: expectOnServer(
				record{
					"type":      "Role",
					"role.name": "rate_limit_admin",
					"requests":  "100",
					"api":       "Aggregate API",
					"version":   "latest",
				},
			),
		},
		{
			Config:           userConfig,
			ConfigPlanChecks: expectAction(plancheck.ResourceActionUpdate),
			ConfigStateChecks: expectOnServer(
				record{
					"type":             "User",
					"user":             env.currentUser.ID(),
					"role":             "",
					"table":            "",
					"import_set_table": env.prefix,
					"active":           "false",
				},
			),
		},
		{
			ResourceName: acceptanceRuleAddress, ImportState: true, ImportStateVerify: true,
		},
		{
			ResourceName: acceptanceRuleAddress, ImportState: true, ImportStateVerify: true, ImportStateId: env.prefix,
		},
		{
			PreConfig: func() {
				_, err := env.Update(
					t.Context(),
					acceptanceRulesTable,
					env.listTestRules()[0].ID(),
					record{"requests": "8"},
				)
				fixture.RequireNoError(t, err)
			},
			Config:            userConfig,
			ConfigPlanChecks:  expectAction(plancheck.ResourceActionUpdate),
			ConfigStateChecks: expectOnServer(record{"requests": "7"}),
		},
		{
			PreConfig: func() {
				fixture.RequireNoError(t, env.Delete(t.Context(), acceptanceRulesTable, env.listTestRules()[0].ID()))
			},
			Config:            userConfig,
			ConfigPlanChecks:  expectAction(plancheck.ResourceActionCreate),
			ConfigStateChecks: expectOnServer(record{"requests": "7"}),
		},
	}
	resource.UnitTest(t, test)
}

func TestAccCLI_PolicyResource_Lifecycle(t *testing.T) {
	env := newAcceptanceEnv(t)
	const address = policyType + ".test"
	endpoints := fmt.Sprintf("GET /now/table/%s,GET /now/v2/table/%[1]s", env.prefix)
	formatConfig := func(limits string) string {
		return fmt.Sprintf(
			"resource %q \"test\" {\n endpoints = split(\",\", %q)\n %s\n}",
			policyType,
			endpoints,
			limits,
		)
	}
	expectOnServer := func(expected ...string) resource.TestCheckFunc {
		return func(*terraform.State) error {
			var actual []string
			for _, rule := range env.listTestRules() {
				actual = append(actual, rule["type"]+" "+rule["requests"])
			}
			slices.Sort(actual)
			if !slices.Equal(actual, expected) {
				return fmt.Errorf("rules on the instance = %q, expected %q", actual, expected)
			}
			return nil
		}
	}
	userConfig := formatConfig(fmt.Sprintf("all_users = 200\n users = { %q = 300 }", env.currentUser["user_name"]))

	test := env.newTestCase()
	test.CheckDestroy = expectOnServer()
	test.Steps = []resource.TestStep{{
		Config: formatConfig("all_users = 100\n roles = { rate_limit_admin = 150 }"),
		Check:  expectOnServer("All 100", "All 100", "Role 150", "Role 150"),
	}, {
		Config: userConfig,
		Check:  expectOnServer("All 200", "All 200", "User 300", "User 300"),
	}, {
		ResourceName:                         address,
		ImportState:                          true,
		ImportStateId:                        endpoints,
		ImportStateVerify:                    true,
		ImportStateVerifyIdentifierAttribute: "instance",
	}, {
		PreConfig: func() { env.mustAddRule(record{"type": "User", "user": env.currentUser.ID(), "requests": "5"}) },
		Config:    userConfig,
		Check:     expectOnServer("All 200", "All 200", "User 300", "User 300"),
	}}
	resource.UnitTest(t, test)
}

func TestAccCLI_DataSources_ReadTestRule(t *testing.T) {
	env := newAcceptanceEnv(t)
	id := env.mustAddRule(nil).ID()
	expectAttribute := func(kind, attribute string, expected knownvalue.Check) statecheck.StateCheck {
		return statecheck.ExpectKnownValue("data.servicenow_"+kind+".test", tfjsonpath.New(attribute), expected)
	}
	test := env.newTestCase()
	test.Steps = []resource.TestStep{{
		Config: fmt.Sprintf(`
			data "servicenow_rate_limit_rule" "test" { name = %[1]q }
			data "servicenow_rate_limit_rules" "test" { table = %[1]q }
			data "servicenow_rate_limit_counts" "test" { rule_id = %[2]q }
			data "servicenow_rate_limit_violations" "test" { rule_id = %[2]q }
			data "servicenow_rate_limit_usage" "test" { rule_id = %[2]q }
			data "servicenow_rate_limit_callers" "test" { endpoint = "GET /now/v2/table/%[1]s" }
			data "servicenow_effective_rate_limit" "test" {
				endpoint = "GET /now/v2/table/%[1]s"
				user     = %[3]q
			}`, env.prefix, id, env.currentUser["user_name"]),
		ConfigStateChecks: []statecheck.StateCheck{
			expectAttribute("rate_limit_rule", "id", knownvalue.StringExact(id)),
			expectAttribute("rate_limit_rules", "rules", knownvalue.ListSizeExact(1)),
			expectAttribute("rate_limit_counts", "total_requests", knownvalue.Int64Exact(0)),
			expectAttribute("rate_limit_violations", "total", knownvalue.Int64Exact(0)),
			expectAttribute("rate_limit_usage", "rules", knownvalue.ListSizeExact(1)),
			expectAttribute("rate_limit_callers", "callers", knownvalue.ListSizeExact(0)),
			expectAttribute("effective_rate_limit", "rule_id", knownvalue.StringExact(id)),
		},
	}}
	resource.UnitTest(t, test)
}
