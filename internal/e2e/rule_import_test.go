package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

func formatImportBlock(label, id string) string {
	return fmt.Sprintf("import {\n  to = servicenow_rate_limit_rule.%s\n  id = %q\n}\n", label, id)
}

// seedNonCanonicalRules adds rules with values that the provider never writes, and returns their sys_ids.
func (env *testEnv) seedNonCanonicalRules() []string {
	return []string{
		env.FindID(rulesTable, "Shipped rule 00"),
		env.AddRule(row{"name": "zero", "requests": "0", "active": "false"}),
		env.AddRule(row{"name": "deleted user", "type": "User", "user": "0123456789abcdef0123456789abcdef"}),
		env.AddRule(row{"name": "cleared user", "type": "User"}),
		env.AddRule(
			row{"name": "unused columns", "table": "problem", "user": env.userID("itil"), "version": "", "api": ""},
		),
		env.AddRule(row{"name": "role", "type": "Role", "role": env.roleID("itil")}),
		env.AddRule(row{"name": "", "api_resource": "GET /now/ui/meta/{tableName}", "api": "UI", "table": "incident"}),
		env.AddRow(
			rulesTable,
			row{"sys_id": "from_xml", "name": "underived", "type": "All", "requests": "5", "active": "true",
				"api_resource": "GET /now/table/{tableName}", "table": "cmdb_ci"},
		),
	}
}

func TestRuleImport_ByIdentity_IsNoDiff(t *testing.T) {
	skipUnlessSupported(t, "resource identity", "1.12.0")
	env := newTestEnv(t)
	id := env.AddRule(row{"name": "a"})
	env.writeConfig(
		ruleBlock("a"), fmt.Sprintf("import {\n to = servicenow_rate_limit_rule.a\n identity = { id = %q }\n}", id),
	).
		apply().
		assertContains("1 imported, 0 added, 0 changed")
	env.assertEmptyPlan()
}

func TestRuleImport_GeneratedConfigForNonCanonicalRules_IsNoDiff(t *testing.T) {
	env := newTestEnv(t)
	var blocks []string
	for i, id := range env.seedNonCanonicalRules() {
		blocks = append(blocks, formatImportBlock(fmt.Sprint("r", i), id))
	}
	traffic := env.captureTraffic(func() { env.writeConfig(blocks...).plan("-generate-config-out=generated.tf") })
	fixture.AssertEqual(t, "reads of the rules", len(traffic.Filter("", rulesTable)), 1)
	env.apply().assertContains("8 imported, 0 added, 0 changed")
	env.assertEmptyPlan()

	generated, err := env.workspace.ReadFile("generated.tf")
	fixture.RequireNoError(t, err)
	env.writeFile("generated.tf", strings.ReplaceAll(generated, "= 100\n", "= 50\n"))
	env.apply().assertContains("0 added, 5 changed")
	env.assertColumns("deleted user", row{"requests": "50", "user": "0123456789abcdef0123456789abcdef"})
	env.assertColumns("unused columns", row{"requests": "50", "version": ""})
}

func TestRuleList_GeneratedConfig_ImportsWithNoDiff(t *testing.T) {
	skipUnlessSupported(t, "terraform query", toolchain.AllFeaturesVersion)
	env := newTestEnv(t)
	importableCount := simulator.BuiltInRuleCount + len(env.seedNonCanonicalRules()) - 1
	env.AddRow(rulesTable, row{"name": "malformed", "rest_api_resource": "invalid"})
	writeQuery := func(body string) {
		env.writeFile(
			"rules.tfquery.hcl",
			"list \"servicenow_rate_limit_rule\" \"all\" {\n provider = servicenow\n"+body+"\n}",
		)
	}

	writeQuery("config {\n role = \"itil\"\n}")
	env.mustRun("query").assertContains(env.FindID(rulesTable, "role")).assertNotContains("Shipped")
	writeQuery("limit = 2")
	env.mustRun("query").assertContains("More rules match than the list's limit")
	writeQuery("config {\n role = \"typo\"\n}")
	env.runExpectingError("query").assertContains(`has no role "typo"`)

	writeQuery("")
	env.mustRun("query", "-generate-config-out=generated.tf").
		assertContains("Some rules cannot be adopted", `"malformed"`)
	env.apply().assertContains(fmt.Sprintf("%d imported, 0 added, 0 changed", importableCount))
	env.assertEmptyPlan()
}
