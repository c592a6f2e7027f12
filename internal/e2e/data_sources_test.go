package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var startTime = time.Date(2030, 1, 1, 8, 0, 0, 0, time.UTC)

func dataBlock(kind, label string, lines ...string) string {
	body := ""
	for _, line := range lines {
		body += "  " + line + "\n"
	}
	return fmt.Sprintf("data \"servicenow_%s\" %q {\n%s}\n", kind, label, body)
}

// addDocumentedRules adds the four rules of ServiceNow's own example, with mnemonic sys_ids.
func (env *testEnv) addDocumentedRules() {
	env.AddRule(row{"sys_id": "all", "name": "All"})
	env.AddRule(
		row{
			"sys_id":   "admins",
			"name":     "Admins",
			"requests": "500",
			"type":     "Role",
			"role":     env.roleID("import_admin"),
		},
	)
	env.AddRule(row{"sys_id": "role", "name": "Role", "type": "Role", "role": env.roleID("itil")})
	env.AddRule(row{"sys_id": "own", "name": "Own", "requests": "200", "type": "User", "user": env.userID("itil")})
}

func TestRuleDataSources_Filters_SelectMatchingRules(t *testing.T) {
	env := newTestEnv(t)
	env.addDocumentedRules()
	env.AddRule(
		row{
			"name":             "Staging",
			"active":           "false",
			"api":              "Import Set API",
			"api_resource":     "POST /now/import/{stagingTableName}",
			"import_set_table": "imp_user",
		},
	)
	env.setenv("SERVICENOW_PAGE_SIZE=7")

	blocks := []string{
		dataBlock(
			"rate_limit_rule",
			"by_name",
			`name = "own"`,
		),
		outputBlock(
			"by_name",
			`[for k in ["id", "user", "requests_per_hour", "table"] : data.servicenow_rate_limit_rule.by_name[k]]`,
		),
		dataBlock("rate_limit_rule", "by_id", `id = "role"`),
		outputBlock("by_id", "data.servicenow_rate_limit_rule.by_id.role"),
	}
	expected := []string{"by_name", `["own","itil",200,"incident"]`, "by_id", `"itil"`}
	for i, c := range [][2]string{
		{`endpoint = "get /api/now/v2/table/incident/"`, `["Admins","All","Own","Role"]`},
		{"active = false", `["Staging"]`},
		{`api = "import set api"`, `["Staging"]`},
		{`table = "IMP_USER"`, `["Staging"]`},
		{`apply_to = "users_with_role"`, `["Admins","Role"]`},
		{`role = "itil"`, `["Role"]`},
		{fmt.Sprintf("user = %q", env.userID("itil")), `["Own"]`},
		{`user = "admin"`, `[]`},
		{`scope = "global"`, `["Admins","All","Own","Role","Staging"]`},
		{`name_regex = "rule 2[89]$"`, `["Shipped rule 28","Shipped rule 29"]`},
	} {
		label := fmt.Sprint("f", i)
		blocks = append(
			blocks,
			dataBlock("rate_limit_rules", label, c[0]),
			outputBlock(label, "data.servicenow_rate_limit_rules."+label+".rules[*].name"),
		)
		expected = append(expected, label, c[1])
	}
	env.writeConfig(blocks...).apply()
	env.assertOutputs(expected...)
}

func TestDataSources_InvalidFilter_Fails(t *testing.T) {
	env := newTestEnv(t)
	env.writeConfig(
		dataBlock("rate_limit_rule", "a", `name = "typo1"`),
		dataBlock("rate_limit_rules", "a", `role = "typo2"`),
		dataBlock("rate_limit_counts", "a", `user = "typo3"`),
		dataBlock("rate_limit_violations", "a", `rule_id = "typo4"`),
		dataBlock(
			"rate_limit_usage",
			"a",
			`rule_id = "typo5"`,
		),
		dataBlock("effective_rate_limit", "a", `user = "typo6"`, fmt.Sprintf("endpoint = %q", incidentEndpoint)),
	).runExpectingError("plan").assertContains(`no rule "typo1"`, `no role "typo2"`, `no user "typo3"`,
		`no rule "typo4"`, `no rule "typo5"`, `no user "typo6"`)

	env.writeConfig(dataBlock("rate_limit_counts", "a", `since = "1w"`),
		dataBlock("rate_limit_rules", "a", `name_regex = "("`),
		dataBlock("rate_limit_rule", "a")).
		runExpectingError("validate").
		assertContains(`such as "24h" or "90d"`, "Invalid name_regex", "Invalid Attribute Combination")
}

func TestCountsDataSource_RowPerNode_SumsAcrossPages(t *testing.T) {
	env := newTestEnv(t)
	env.addDocumentedRules()
	env.setenv("SERVICENOW_PAGE_SIZE=3", "TZ=Asia/Kathmandu")
	for hour := range 3 {
		for range 2 {
			env.AddCount("own", env.userID("itil"), startTime.Add(time.Duration(hour)*time.Hour), 10+hour)
		}
	}
	env.AddCount("gone", env.userID("admin"), startTime, 1)

	env.writeConfig(
		dataBlock("rate_limit_counts", "all"),
		outputBlock("total", "data.servicenow_rate_limit_counts.all.total_requests"),
		outputBlock("orphan", "data.servicenow_rate_limit_counts.all.counts[0].rule_name == null"),
		dataBlock(
			"rate_limit_counts",
			"late",
			`since = "2030-01-01T10:30:00+01:00"`,
			`user = "ITIL"`,
			`rule_id = "own"`,
		),
		outputBlock(
			"late",
			"[for c in data.servicenow_rate_limit_counts.late.counts : [c.hour, c.requests, c.user, "+
				"c.rule_name, c.endpoint]]",
		),
		dataBlock(
			"rate_limit_counts",
			"none",
			`rule_id = "all"`,
		),
		outputBlock("none", "data.servicenow_rate_limit_counts.none.counts"),
	).apply()
	env.assertOutputs("total", "67", "orphan", "true", "none", "[]", "late", `[
		["2030-01-01T09:00:00Z", 22, "itil", "Own", "GET /now/v2/table/incident"],
		["2030-01-01T10:00:00Z", 24, "itil", "Own", "GET /now/v2/table/incident"]]`)
}

func TestViolationsDataSource_Filters_TotalsCoverEveryMatch(t *testing.T) {
	env := newTestEnv(t)
	env.addDocumentedRules()
	env.setenv("SERVICENOW_PAGE_SIZE=4", "TZ=America/St_Johns")
	for minute := range 30 {
		user, rule := "itil", "own"
		if minute < 10 {
			user, rule = "admin", "all"
		}
		env.AddViolation(rule, env.userID(user), startTime.Add(time.Duration(minute)*time.Minute))
	}
	summary := func(label string) string {
		return outputBlock(
			label,
			fmt.Sprintf(
				"[for v in [data.servicenow_rate_limit_violations.%s] : [v.total, v.by_user, v.by_rule, "+
					"length(v.violations), try(v.violations[0].occurred_at, null)]][0]",
				label,
			),
		)
	}
	env.writeConfig(
		dataBlock("rate_limit_violations", "all"), summary("all"),
		dataBlock("rate_limit_violations", "late", `since = "2030-01-01T08:05:00Z"`, "limit = 6"), summary("late"),
		dataBlock("rate_limit_violations", "admin", `user = "admin"`, "limit = 0"), summary("admin"),
		dataBlock("rate_limit_violations", "none", `rule_id = "role"`), summary("none"),
	).apply()
	env.assertOutputs(
		"all", `[30, {"admin":10,"itil":20}, {"all":10,"own":20}, 30, "2030-01-01T08:29:00Z"]`,
		"late", `[25, {"admin":5,"itil":20}, {"all":5,"own":20}, 6, "2030-01-01T08:29:00Z"]`,
		"admin", `[10, {"admin":10}, {"all":10}, 0, null]`,
		"none", `[0, {}, {}, 0, null]`,
	)
}

func TestUsageDataSource_Counts_ReportsPeaksAndSuggestedLimits(t *testing.T) {
	env := newTestEnv(t)
	env.addDocumentedRules()
	env.AddCount("own", env.userID("itil"), startTime, 40)
	env.AddCount("own", env.userID("itil"), startTime.Add(time.Hour), 100)
	env.AddViolation("own", env.userID("itil"), startTime)

	fields := "[for r in data.servicenow_rate_limit_usage.%s.rules : [r.peak_requests, r.peak_user, r.peak_hour, " +
		"r.utilization, r.violations, r.suggested_limit] if r.rule_id == %q][0]"
	env.writeConfig(
		dataBlock(
			"rate_limit_usage",
			"all",
		),
		outputBlock("own", fmt.Sprintf(fields, "all", "own")),
		outputBlock("idle", fmt.Sprintf(fields, "all", "role")),
		outputBlock("since", "data.servicenow_rate_limit_usage.all.observed_since"),
		dataBlock(
			"rate_limit_usage",
			"one",
			`rule_id = "own"`,
			"headroom = 0.1",
		),
		outputBlock("tenth", "data.servicenow_rate_limit_usage.one.rules[*].suggested_limit"),
	).apply()
	env.assertOutputs(
		"own",
		`[100, "itil", "2030-01-01T09:00:00Z", 0.5, 1, 120]`,
		"idle",
		"[0, null, null, 0, 0, null]",
		"since",
		`"2030-01-01T08:00:00Z"`,
		"tenth",
		"[110]",
	)
}

func TestEffectiveLimitDataSource_DocumentedExample_Matches(t *testing.T) {
	env := newTestEnv(t)
	env.addDocumentedRules()
	env.AddRow(simulator.GrantsTable, row{"user": env.userID("abel.tuter"), "role": env.roleID("itil")})
	env.writeConfig(
		dataBlock(
			"effective_rate_limit",
			"each",
			`for_each = toset(["itil", "abel.tuter", "import.bot", "admin"])`,
			"user = each.key",
			fmt.Sprintf("endpoint = %q", incidentEndpoint),
		),
		outputBlock(
			"each",
			"{ for k, e in data.servicenow_effective_rate_limit.each : k => [e.rule_id, e.requests_per_hour, "+
				"e.overridden_rule_ids, e.roles] }",
		),
		dataBlock("effective_rate_limit", "v1", `user = "itil"`, `endpoint = "GET /now/v1/table/incident"`),
		outputBlock(
			"v1",
			`[for e in [data.servicenow_effective_rate_limit.v1] : [e.limited, e.rule_id, strcontains(e.reason, `+
				`"another version")]][0]`,
		),
	).apply()
	env.assertOutputs("v1", "[false, null, true]", "each", `{
		"abel.tuter": ["role", 100, ["admins", "all"], ["import_admin", "itil"]],
		"admin":      ["all", 100, [], ["admin"]],
		"import.bot": ["admins", 500, ["all"], ["import_admin"]],
		"itil":       ["own", 200, ["role", "all"], ["itil"]]}`)

	env.HideRows(rulesTable, matchID("own"))
	env.runExpectingError("plan").assertContains("hides a rule on " + incidentEndpoint)
	env.ClearACLs()
	env.HideRows(simulator.GrantsTable, matchAllRows)
	env.runExpectingError("plan").assertContains("An ACL on sys_user_has_role hides rows")
}

func TestEffectiveLimitDataSource_HiddenGrant_FailsOnlyThatUser(t *testing.T) {
	env := newTestEnv(t)
	hidden := env.userID("itil")
	env.HideRows(simulator.GrantsTable, func(grant row) bool { return grant["user"] == hidden })
	env.writeConfig(
		dataBlock("effective_rate_limit", "each", `for_each = toset(["itil", "abel.tuter", "import.bot", "admin"])`,
			"user = each.key", fmt.Sprintf("endpoint = %q", incidentEndpoint)),
	)
	fixture.AssertEqual(
		t,
		"errors",
		strings.Count(env.runExpectingError("plan").assertContains("hides rows").normalized, "Error:"),
		1,
	)
}

func TestRuleDataSources_AuditColumns_AreExposed(t *testing.T) {
	env := newFrozenClockEnv(t)
	env.UpdateRow(rulesTable, env.AddRule(row{"name": "a", "sys_created_by": "itil"}), row{"requests": "5"})
	const audit = "[for r in %s : [r.created_by, r.updated_by, r.updated_at]]"
	env.writeConfig(
		dataBlock(
			"rate_limit_rule",
			"a",
			`name = "a"`,
		),
		outputBlock("one", fmt.Sprintf(audit, "[data.servicenow_rate_limit_rule.a]")),
		dataBlock(
			"rate_limit_rules",
			"a",
			`scope = "global"`,
		),
		outputBlock("all", fmt.Sprintf(audit, "data.servicenow_rate_limit_rules.a.rules")),
	).apply()
	const expected = `[["itil", "admin", "2030-01-01T08:00:00Z"]]`
	env.assertOutputs("one", expected, "all", expected)
}
