package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

func TestExampleOPA_IncreaseAboveTenfold_IsDenied(t *testing.T) {
	env := newTestEnv(t)
	opa, err := toolchain.FindTool(t.Context(), "opa")
	fixture.RequireNoError(t, err)
	policy, err := os.ReadFile(filepath.Join(examplesDirectory, "opa", "rate_limits.rego"))
	fixture.RequireNoError(t, err)
	env.writeFile("rate_limits.rego", string(policy))
	searchPath := "PATH=" + filepath.Dir(opa) + ":" + env.newBinDirectory()
	const taskEndpoint, changeEndpoint = "GET /now/v2/table/task", "GET /now/v2/table/change_request"
	formatRule := func(limit string) string {
		return ruleBlock("r", `endpoint = "`+problemEndpoint+`"`, "requests_per_hour = "+limit)
	}
	taskPolicy := policyBlock("tasks", endpointsArg(taskEndpoint), "all_users = 100")
	formatChangePolicy := func(limit string) string {
		return policyBlock("changes", endpointsArg(changeEndpoint), "all_users = "+limit)
	}
	env.writeConfig(policyBlock("p", "all_users = 100", "users = { itil = 50, svc_monitoring = 5 }"),
		formatRule("10"), taskPolicy, formatChangePolicy("1")).apply()

	env.writeConfig(policyBlock("p", "all_users = 1000", "users = { itil = 500, svc_monitoring = 1, admin = 1000 }"),
		formatRule("100"), taskPolicy, formatChangePolicy("1"))
	env.runScript("opa/check.sh", 0, searchPath)

	env.writeConfig(
		policyBlock("p", "all_users = 100", "users = { itil = 50, admin = 1001 }",
			"overrides = [{ "+endpointsArg(incidentEndpoint)+", users = { itil = 501 } }]"),
		formatRule("101"), formatChangePolicy("terraform_data.limit.output"),
		`resource "terraform_data" "limit" { input = 2 }`,
	)
	env.runScript("opa/check.sh", 1, searchPath).assertContains(
		"policy.p increases "+incidentEndpoint+" user:itil from 50 to 501",
		"policy.p increases "+incidentEndpoint+" user:admin from 100 to 1001",
		"policy.p increases "+incidentEndpoint+" user:svc_monitoring from 5 to 100",
		"rule.r increases "+problemEndpoint+" all_users from 10 to 101",
		"policy.tasks removes "+taskEndpoint+" all_users",
		"policy.changes has a limit that is unknown until apply",
	)
}
