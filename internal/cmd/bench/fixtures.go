package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const (
	// Rule i is for user i/rulesPerUser, on table i%tables.
	rulesPerUser = 5
	// Terraform copies a block's entire state per instance, which takes minutes for 10,000 instances.
	rulesPerBlock = 1000
)

// seedUsersAndTables adds the users and tables that the rule resources refer to.
func (sc *scenario) seedUsersAndTables() {
	for i := range sc.ruleCount / rulesPerUser {
		sc.userIDs = append(sc.userIDs, sc.instance.AddUser(fmt.Sprint("svc_", i), "itil"))
	}
	for i := range sc.tableCount {
		sc.instance.AddRow(simulator.TablesTable, simulator.Row{"name": fmt.Sprint("u_table_", i)})
	}
}

// writeRuleConfig writes the configuration of both modules. limit is an HCL expression that may use count.index.
func (sc *scenario) writeRuleConfig(limit string) {
	var providerConfig, baselineConfig string
	for firstIndex := 0; firstIndex < sc.ruleCount; firstIndex += rulesPerBlock {
		label, count := formatBlockLabel(firstIndex), min(sc.ruleCount-firstIndex, rulesPerBlock)
		baselineConfig += formatBaselineBlock(label, count, limit)
		providerConfig += fmt.Sprintf(
			"resource \"servicenow_rate_limit_rule\" %q {\ncount = %d\n%s}\n",
			label,
			count,
			sc.formatRuleArguments(firstIndex, limit),
		)
	}
	sc.writeConfigs(providerConfig, baselineConfig)
}

func (sc *scenario) formatRuleArguments(firstIndex int, limit string) string {
	return fmt.Sprintf(`name              = "Rule ${count.index + %d}"
endpoint          = "GET /now/v2/table/u_table_${(count.index + %[1]d) %% %d}"
requests_per_hour = %s
apply_to          = "single_user"
user              = "svc_${floor((count.index + %[1]d) / %[4]d)}"
`, firstIndex, sc.tableCount, limit, rulesPerUser)
}

func formatBlockLabel(rule int) string { return fmt.Sprint("r", rule/rulesPerBlock) }

func formatBaselineBlock(label string, count int, input string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q {\n  count = %d\n  input = %s\n}\n", label, count, input)
}

func (sc *scenario) formatImportBlocks(resource string) string {
	var blocks strings.Builder
	for i := range sc.ruleCount {
		fmt.Fprintf(
			&blocks,
			"import {\n  to = %s.%s[%d]\n  id = \"Rule %d\"\n}\n",
			resource,
			formatBlockLabel(i),
			i%rulesPerBlock,
			i,
		)
	}
	return blocks.String()
}

// seedRules inserts the rules that writeRuleConfig("100") describes and returns their sys_ids.
func (sc *scenario) seedRules() (ids []string) {
	sc.seedUsersAndTables()
	for i := range sc.ruleCount {
		table := fmt.Sprint("u_table_", i%sc.tableCount)
		ids = append(ids, sc.instance.AddRow(simulator.RulesTable, simulator.Row{
			"name":              fmt.Sprint("Rule ", i),
			"active":            "true",
			"api":               "Table API",
			"version":           "v2",
			"api_resource":      "GET /now/v2/table/{tableName}",
			"table":             table,
			"rest_api_resource": "GET /now/v2/table/" + table,
			"requests":          "100",
			"type":              "User",
			"user":              sc.userIDs[i/rulesPerUser],
			"sys_scope":         "global",
			"sys_created_by":    simulator.ServiceAccount,
		}))
	}
	return ids
}

// seedCounts adds a count row for each managed rule in each of the previous hours.
func (sc *scenario) seedCounts(hours int) {
	for i, rule := range sc.instance.ListManagedRules() {
		for hour := range hours {
			sc.instance.AddCount(
				rule.ID(),
				rule["user"],
				time.Now().Truncate(time.Hour).Add(-time.Duration(hour+1)*time.Hour),
				1+(i+hour)%90,
			)
		}
	}
}

// seedBaseline writes a configuration and matching state with one terraform_data resource per rule to the baseline
// module.
func (sc *scenario) seedBaseline() {
	var config string
	for firstIndex := 0; firstIndex < sc.ruleCount; firstIndex += rulesPerBlock {
		config += formatBaselineBlock(formatBlockLabel(firstIndex), min(sc.ruleCount-firstIndex, rulesPerBlock), "100")
	}
	sc.writeFile(sc.baselineModule, "main.tf", config)
	state := formatState("terraform_data", "terraform.io/builtin/terraform", sc.ruleCount, func(i int) map[string]any {
		value := map[string]any{"value": 100, "type": "number"}
		return map[string]any{"id": fmt.Sprint(i), "input": value, "output": value}
	})
	sc.writeFile(sc.baselineModule, stateFile, state)
}

// formatState returns a state file with count instances of resource. A refresh populates the attributes that attributes
// omits.
func formatState(resource, provider string, count int, attributes func(i int) map[string]any) string {
	var resources []map[string]any
	for firstIndex := 0; firstIndex < count; firstIndex += rulesPerBlock {
		instances := make([]map[string]any, min(count-firstIndex, rulesPerBlock))
		for i := range instances {
			instances[i] = map[string]any{"index_key": i, "schema_version": 0, "attributes": attributes(firstIndex + i)}
		}
		resources = append(resources, map[string]any{
			"mode":      "managed",
			"type":      resource,
			"name":      formatBlockLabel(firstIndex),
			"provider":  fmt.Sprintf("provider[%q]", provider),
			"instances": instances,
		})
	}
	encoded, _ := json.Marshal(
		map[string]any{"version": 4, "serial": 1, "lineage": "bench", "resources": resources},
	) // these types cannot fail to encode
	return string(encoded)
}
