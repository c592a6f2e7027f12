package main

import (
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

const stateFile = "terraform.tfstate"

func benchmarkRuleLifecycle(sc *scenario) {
	sc.seedUsersAndTables()
	sc.writeRuleConfig("100")
	sc.compareApply("Rule resources: first apply")
	sc.seedCounts(8)
	sc.comparePlan("Rule resources: unchanged plan", "-detailed-exitcode")
	sc.writeRuleConfig("count.index == 0 ? 50 : 100")
	sc.compareApply("Rule resources: change one, plan and apply")
	sc.writeRuleConfig("80")
	sc.compareApply("Rule resources: change all, plan and apply")
	sc.instance.SimulateClone()
	sc.comparePlan("Rule resources: plan after a clone", "-detailed-exitcode")

	sc.writeFile(sc.providerModule, stateFile, "")
	sc.writeFile(sc.baselineModule, stateFile, "")
	sc.writeFile(sc.providerModule, "imports.tf", sc.formatImportBlocks("servicenow_rate_limit_rule"))
	sc.writeFile(sc.baselineModule, "imports.tf", sc.formatImportBlocks("terraform_data"))
	sc.writeRuleConfig("80")
	sc.writeFile(
		sc.baselineModule,
		"main.tf",
		formatBaselineBlock(formatBlockLabel(0), sc.ruleCount, "null"),
	) // as imported
	sc.compareApply("Rule resources: import all")
	sc.writeFile(sc.providerModule, "imports.tf", "")
	sc.writeFile(sc.baselineModule, "imports.tf", "")

	var state string
	if sc.err == nil {
		state, sc.err = sc.providerModule.ReadFile(stateFile)
	}
	sc.compareCommand("Rule resources: destroy", 1, "destroy", "-auto-approve")
	sc.writeFile(sc.providerModule, stateFile, state)
	sc.comparePlan("Rule resources: plan with every rule deleted")
}

func benchmarkDataSources(sc *scenario) {
	sc.seedViolations(sc.seedRules(), 10*sc.ruleCount)
	sc.seedCounts(8)
	users := len(sc.userIDs)
	measureRead := func(title string, count int, config string) {
		sc.writeConfigs(config, formatBaselineBlock("r", count, "1"))
		sc.comparePlan(title)
	}
	formatDataSource := func(typeName, body string) string {
		return fmt.Sprintf("data \"servicenow_%s\" \"d\" {\n%s\n}\n", typeName, body)
	}
	const endpoint = `"GET /now/v2/table/u_table_0"`

	measureRead(
		"`rate_limit_rule`, one for each rule",
		sc.ruleCount,
		formatDataSource("rate_limit_rule", fmt.Sprintf("count = %d\nname = \"Rule ${count.index}\"", sc.ruleCount)),
	)
	measureRead("`rate_limit_rules`", 1, formatDataSource("rate_limit_rules", ""))
	measureRead("`rate_limit_counts`, 8 rows a rule", 1, formatDataSource("rate_limit_counts", ""))
	measureRead("`rate_limit_violations`, 10 rows a rule", 1, formatDataSource("rate_limit_violations", ""))
	measureRead("`rate_limit_usage`", 1, formatDataSource("rate_limit_usage", ""))
	measureRead(
		fmt.Sprintf("`effective_rate_limit`, %d users", users),
		users,
		formatDataSource(
			"effective_rate_limit",
			fmt.Sprintf("count = %d\nuser = \"svc_${count.index}\"\nendpoint = %s", users, endpoint),
		),
	)
	if !sc.mirror.CLI.HasFeaturesOf(toolchain.FunctionsVersion) {
		return
	}
	formatCalls := func(count int, call string) string {
		return fmt.Sprintf(
			"output \"o\" {\n  value = length([for i in range(%d) : provider::servicenow::%s])\n}\n",
			count,
			call,
		)
	}
	measureRead(
		"`effective_rule` over every rule, 20 calls",
		1,
		formatDataSource(
			"rate_limit_rules",
			"",
		)+formatCalls(
			20,
			`effective_rule(data.servicenow_rate_limit_rules.d.rules, `+endpoint+`, "svc_${i}", [])`,
		),
	)
	measureRead(
		"`table_endpoints`, one call a rule",
		1,
		formatCalls(sc.ruleCount, `table_endpoints("u_table_${i}", "all")`),
	)
	measureRead(
		"`size_limit`, one call a rule",
		1,
		formatCalls(sc.ruleCount, `size_limit(i + 1, "5s", 1000000, 5000, 0.2)`),
	)
}

// seedViolations adds violation rows, evenly distributed over the rules of the first 50 users and contiguous per user.
func (sc *scenario) seedViolations(ruleIDs []string, rows int) {
	ruleIDs = ruleIDs[:min(len(ruleIDs), 50*rulesPerUser)]
	start := time.Now().Add(-24 * time.Hour)
	for i := range rows {
		rule := i * len(ruleIDs) / rows
		sc.instance.AddViolation(
			ruleIDs[rule],
			sc.userIDs[rule/rulesPerUser],
			start.Add(time.Duration(i)*50*time.Millisecond),
		)
	}
}

func benchmarkViolations(sc *scenario) {
	const rows = 1_000_000
	sc.seedViolations(sc.seedRules(), rows)
	sc.writeConfigs(fmt.Sprintf(`data "servicenow_rate_limit_violations" "d" {
  lifecycle {
    postcondition {
      condition     = self.total == %d && self.by_user.svc_0 == %d
      error_message = "Unexpected total or by_user."
    }
  }
}`, rows, rows/50), formatBaselineBlock("r", 1, "1"))
	sc.comparePlan("Violation totals, 1,000,000 rows")
	sc.instance.DenyAccess(simulator.AggregateAPI)
	sc.compareCommand("The same without the Aggregate API", 1, "plan")
}

func benchmarkSeededPlan(sc *scenario) {
	ids := sc.seedRules()
	sc.writeRuleConfig("100")
	sc.writeFile(
		sc.providerModule,
		stateFile,
		formatState("servicenow_rate_limit_rule", sc.mirror.Address, sc.ruleCount, func(i int) map[string]any {
			return map[string]any{"id": ids[i]}
		}),
	)
	sc.seedBaseline()
	sc.measureCommand(sc.providerModule, "apply", "-refresh-only", "-auto-approve")
	sc.compareCommand("Rule resources: unchanged plan", 1, "plan", "-detailed-exitcode")
}
