package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func (env *testEnv) assertMaxRequests(maxRequests int, description string, action func()) {
	env.t.Helper()
	traffic := env.captureTraffic(action)
	if len(traffic.Requests) > maxRequests {
		countByTarget := map[string]int{}
		for _, request := range traffic.Requests {
			countByTarget[request.Method+" "+request.Target]++
		}
		env.t.Errorf(
			"%s took %d requests, expected at most %d: %v",
			description,
			len(traffic.Requests),
			maxRequests,
			countByTarget,
		)
	}
}

// The benchmark runs the same operations on 1,000 rules.
func TestRuleResource_ManyRules_RequestCountIsBounded(t *testing.T) {
	const n = 150
	env := newTestEnv(t)
	for i := range 500 {
		env.AddUser(fmt.Sprint("person.", i))
	}
	env.writeConfig(env.manyRulesBlock(n))
	env.assertMaxRequests(n+60, "the first apply", func() { env.apply() })
	env.assertMaxRequests(1, "an unchanged plan", func() { env.assertEmptyPlan() })

	env.writeConfig(env.manyRulesBlock(n, "requests_per_hour = count.index == 0 ? 5 : 100"))
	env.assertMaxRequests(7, "changing one rule", func() { env.apply() })

	env.SimulateClone()
	env.assertMaxRequests(1, "a plan after a clone", func() { env.assertEmptyPlan() })

	env.setenv("SERVICENOW_PAGE_SIZE=60")
	env.assertMaxRequests(
		(n+simulator.BuiltInRuleCount)/60,
		"a plan over several pages",
		func() { env.assertEmptyPlan() },
	)
	env.setenv("SERVICENOW_PAGE_SIZE=")

	env.writeFile("terraform.tfstate", "")
	imports := ""
	for i := range n {
		imports += formatImportBlock(fmt.Sprintf("many[%d]", i), fmt.Sprint("Rule ", i))
	}
	env.writeFile("imports.tf", imports)
	env.assertMaxRequests(8, "importing every rule, and checking that each name is unique", func() { env.apply() })

	env.writeFile("imports.tf", "")
	for _, row := range env.ListManagedRules() {
		env.DeleteRow(rulesTable, row.ID())
	}
	env.assertMaxRequests(30, "a plan with every rule deleted", func() { env.plan() })
}

func TestRuleResource_UpdateAndDelete_CostOneRequestEach(t *testing.T) {
	env := newTestEnv(t)
	env.setenv("SERVICENOW_PLAN_REVIEW=false")
	env.writeConfig(ruleBlock("a"), ruleBlock("b", `endpoint = "GET /now/table/problem"`)).apply()
	env.writeConfig(ruleBlock("a", "requests_per_hour = 5")).plan("-out=plan")
	env.assertMaxRequests(2, "an update and a delete", func() { env.mustRun("apply", "plan") })
}

func TestEffectiveLimitDataSource_ManyUsers_BatchesLookups(t *testing.T) {
	env := newTestEnv(t)
	for i := range 200 {
		env.AddUser(fmt.Sprint("svc_", i), "itil")
	}
	env.writeConfig(
		dataBlock(
			"effective_rate_limit",
			"each",
			"count = 200",
			`user = "svc_${count.index}"`,
			fmt.Sprintf("endpoint = %q", incidentEndpoint),
		),
	)
	env.assertMaxRequests(80, "200 lookups", func() { env.plan() })
}

func TestViolationsDataSource_Totals_UseAggregateAPI(t *testing.T) {
	env := newTestEnv(t)
	id := env.AddRule(row{"name": "a"})
	for i := range 50 {
		user := env.AddUser(fmt.Sprint("svc_", i))
		for range 400 {
			env.AddViolation(id, user, startTime.Add(time.Duration(i)*time.Second))
		}
	}
	env.writeConfig(
		dataBlock("rate_limit_violations", "all", "limit = 1"),
		outputBlock("totals", "[for v in [data.servicenow_rate_limit_violations.all] : [v.total, v.by_user.svc_0]][0]"),
	)
	env.assertMaxRequests(5, "totals over 20,000 rows", func() { env.apply() })
	env.assertOutputs("totals", "[20000, 400]")
}
