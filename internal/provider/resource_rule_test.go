package provider

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const (
	incidentEndpoint = "GET /now/v2/table/incident"
	unknownSysID     = "0123456789abcdef0123456789abcdef"
)

// newRuleConfig returns the configuration of an all-users rule with a limit of 100, modified by overrides. A user or
// role in overrides also sets apply_to.
func newRuleConfig(name string, overrides blockArgs) blockArgs {
	config := blockArgs{"name": name, "endpoint": incidentEndpoint, "requests_per_hour": 100, "apply_to": "all_users"}
	if overrides["user"] != nil {
		config["apply_to"] = "single_user"
	}
	if overrides["role"] != nil {
		config["apply_to"] = "users_with_role"
	}
	maps.Copy(config, overrides)
	return config
}

func (env *protocolEnv) addRuleResource(name string, overrides blockArgs) *testResource {
	return env.addResource(ruleType, newRuleConfig(name, overrides))
}

// getServerRule returns the row of the rule with name, which must be unique.
func (env *protocolEnv) getServerRule(name string) simulator.Row {
	env.t.Helper()
	rows := env.ListRows(simulator.RulesTable, simulator.Row{"name": name})
	if len(rows) != 1 {
		env.t.Fatalf("rules named %q = %d, expected 1", name, len(rows))
	}
	return rows[0]
}

func (env *protocolEnv) assertColumns(name string, expected simulator.Row) {
	env.t.Helper()
	actual := env.getServerRule(name)
	for column, value := range expected {
		fixture.AssertEqual(env.t, "column "+column+" of "+name, actual[column], value)
	}
}

// assertRuleCount checks that state and the instance have the same expectedCount rules.
func (env *protocolEnv) assertRuleCount(expectedCount int) {
	env.t.Helper()
	stateIDs, serverIDs := map[string]bool{}, map[string]bool{}
	for _, resource := range env.resources {
		if env.hasState(resource) {
			var id string
			fixture.RequireNoError(env.t, env.decodeAttributes(ruleType, resource.state)["id"].As(&id))
			stateIDs[id] = true
		}
	}
	for _, row := range env.ListManagedRules() {
		serverIDs[row.ID()] = true
	}
	if len(stateIDs) != expectedCount || !maps.Equal(stateIDs, serverIDs) {
		env.t.Errorf("state has %v and the instance has %v, expected the same %d", stateIDs, serverIDs, expectedCount)
	}
}

// applyAndListPatches runs a successful apply and returns its PATCH requests.
func (env *protocolEnv) applyAndListPatches() []simulator.Request {
	env.t.Helper()
	return env.CaptureTraffic(func() { env.apply().assertSuccess() }).Filter(http.MethodPatch, simulator.RulesTable)
}

func TestRuleResource_Update_SendsOnlyChangedColumns(t *testing.T) {
	env := newProtocolEnv(t)
	rule := env.addRuleResource("a", blockArgs{"role": "itil"})
	env.apply().assertSuccess()
	id := env.getServerRule("a").ID()

	for _, step := range []struct {
		overrides    blockArgs
		expectedBody simulator.Row
	}{
		{blockArgs{"role": "itil"}, simulator.Row{"requests": "5"}},
		{blockArgs{"user": "itil"}, simulator.Row{"type": "User", "role": "", "user": env.UserID("itil")}},
		{blockArgs{"endpoint": "POST /now/import/imp_user"}, simulator.Row{
			"type": "All", "user": "", "api": "Import Set API", "version": "latest",
			"api_resource": "POST /now/import/{stagingTableName}", "table": "", "import_set_table": "imp_user",
		}},
		{blockArgs{"endpoint": "GET /x_acme/orders/{order_id}"}, simulator.Row{
			"api": "Orders", "api_resource": "GET /x_acme/orders/{order_id}", "import_set_table": "",
		}},
	} {
		rule.config = newRuleConfig("a", step.overrides)
		rule.config["requests_per_hour"] = 5
		if patches := env.applyAndListPatches(); len(patches) != 1 || !maps.Equal(patches[0].Body, step.expectedBody) {
			t.Fatalf("PATCH requests for %v = %v, expected one with %v", step.overrides, patches, step.expectedBody)
		}
	}
	fixture.AssertEqual(t, "sys_id", env.getServerRule("a").ID(), id)
	env.assertEmptyPlan()
}

func TestRuleResource_ActiveOmitted_RestoresDefault(t *testing.T) {
	env := newProtocolEnv(t)
	rule := env.addRuleResource("a", blockArgs{"active": false})
	env.apply().assertSuccess()
	env.assertColumns("a", simulator.Row{"active": "false"})
	delete(rule.config, "active")
	env.apply().assertSuccess()
	env.assertColumns("a", simulator.Row{"active": "true"})
}

func TestRuleResource_DriftInOneColumn_IsReverted(t *testing.T) {
	env := newProtocolEnv(t)
	edits := []simulator.Row{
		{"sys_scope": "moved"}, // computed, so only the state changes
		{"name": "renamed"}, {"requests": "7"}, {"active": "false"}, {"type": "All"}, {"user": env.UserID("admin")},
		{"rest_api_resource": "GET /now/v2/table/problem", "table": "problem"}, {"api": "Other"},
	}
	for i := range edits {
		name := fmt.Sprint("svc_", i)
		env.AddUser(name)
		env.addRuleResource(name, blockArgs{"user": name, "api": "Table API"})
	}
	env.apply().assertSuccess()
	for i, edit := range edits {
		env.UpdateRow(simulator.RulesTable, env.getServerRule(fmt.Sprint("svc_", i)).ID(), edit)
	}

	env.apply().assertSuccess()
	for i, edit := range edits {
		fixture.AssertEqual(t, fmt.Sprint("diff after ", edit), env.resources[i].hasDiff, i > 0)
	}
	var scope string
	fixture.RequireNoError(t, env.decodeAttributes(ruleType, env.resources[0].state)["scope"].As(&scope))
	fixture.AssertEqual(t, "scope", scope, "moved")
	env.assertEmptyPlan()
}

func TestRuleResource_MissingPrincipal_WarnsAndFailsBeforeWrite(t *testing.T) {
	env := newProtocolEnv(t)
	env.addRuleResource("a", blockArgs{"user": "newcomer"})
	env.addRuleResource("b", blockArgs{"role": unknownSysID})
	env.plan().assertSuccess(`The user "newcomer" does not exist`, `Rule "a" would match nothing`)
	traffic := env.CaptureTraffic(func() {
		env.apply().assertError(`The instance has no user "newcomer"`, "The instance has no role")
	})
	fixture.AssertEqual(t, "POST requests", len(traffic.Filter(http.MethodPost, "")), 0)
}

func TestRuleResource_RecreatedUser_UpdatesSysID(t *testing.T) {
	env := newProtocolEnv(t)
	env.addRuleResource("a", blockArgs{"user": "itil"})
	env.apply().assertSuccess()
	env.DeleteRow(simulator.UsersTable, env.UserID("itil"))
	id := env.AddUser("itil")
	env.apply().assertSuccess()
	env.assertColumns("a", simulator.Row{"user": id})
}

func TestRuleResource_AmbiguousUserName_ErrorListsSysIDs(t *testing.T) {
	env := newProtocolEnv(t)
	firstID, secondID := env.AddUser("svc"), env.AddUser("svc")
	env.addRuleResource("a", blockArgs{"user": "svc"})
	env.apply().assertError(`2 users are named "svc"`, firstID, secondID)
	env.assertRuleCount(0)
}

func TestRuleResource_OnlyRulesReadable_RequiresSysIDAndAPI(t *testing.T) {
	env := newProtocolEnv(t)
	env.DenyAccess(simulator.UsersTable, simulator.RolesTable, simulator.GrantsTable, simulator.TablesTable,
		simulator.CatalogueAPI, simulator.CountsTable)
	userRule := env.addRuleResource("a", blockArgs{"user": "itil"})
	scriptedRule := env.addRuleResource("b", blockArgs{"endpoint": "POST /x_acme/v1/orders"})
	env.apply().assertError("Use the sys_id instead of the name", "set api to the API's title")
	env.assertRuleCount(0)

	userRule.config["user"], scriptedRule.config["api"] = env.UserID("itil"), "Orders"
	env.apply().assertSuccess()
	env.assertRuleCount(2)
	env.assertEmptyPlan()
}

func TestRuleResource_UserAccessRevoked_IsNoDiff(t *testing.T) {
	env := newProtocolEnv(t)
	rule := env.addRuleResource("a", blockArgs{"user": "itil"})
	env.apply().assertSuccess()
	env.DenyAccess(simulator.UsersTable)
	env.assertEmptyPlan()
	rule.config["requests_per_hour"] = 5
	env.apply().assertSuccess()
	env.assertColumns("a", simulator.Row{"requests": "5", "user": env.UserID("itil")})
}

func TestRuleResource_DeletedUser_WarnsWithNoDiff(t *testing.T) {
	for name, columns := range map[string]simulator.Row{"dangling reference": {}, "cleared reference": {"user": ""}} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			rule := env.addRuleResource("a", blockArgs{"user": "itil"})
			env.apply().assertSuccess()
			env.DeleteRow(simulator.UsersTable, env.UserID("itil"))
			env.UpdateRow(simulator.RulesTable, env.getServerRule("a").ID(), columns)
			env.assertEmptyPlan().assertSuccess(`The user "itil" can no longer be found`)
			rule.config["requests_per_hour"] = 5
			env.apply().assertSuccess()
			env.assertEmptyPlan()

			id := env.AddUser("itil")
			env.apply().assertSuccess()
			env.assertColumns("a", simulator.Row{"user": id, "requests": "5"})
		})
	}
}

func TestRuleResource_RenamedUser_KeepsRuleUntilNameIsReused(t *testing.T) {
	env := newProtocolEnv(t)
	rule := env.addRuleResource("a", blockArgs{"user": "itil"})
	env.addRuleResource("b", blockArgs{"user": "admin"})
	env.apply().assertSuccess()
	env.UpdateRow(simulator.UsersTable, env.UserID("itil"), simulator.Row{"user_name": "agent"})
	env.UpdateRow(simulator.UsersTable, env.UserID("admin"), simulator.Row{"user_name": "root"})
	env.assertEmptyPlan().assertSuccess(`The user "itil" was renamed to "agent"`)

	newAdminID := env.AddUser("admin")
	rule.config["user"] = "agent"
	env.apply().assertSuccess("The old name now refers to a different user or role")
	env.assertColumns("a", simulator.Row{"user": env.UserID("agent")})
	env.assertColumns("b", simulator.Row{"user": newAdminID})
	env.assertEmptyPlan().assertNoDiagnostics()
}

func TestRuleResource_QuerySyntaxInNames_IsNotInterpreted(t *testing.T) {
	env := newProtocolEnv(t)
	names := []string{"a^ORactive=true^NQname=x", "one, two", "javascript:gs.log(1)", `限制 & "co" 100% <b>`}
	userID := env.AddUser("Doe, John")
	for i, name := range names {
		env.addRuleResource(name, blockArgs{"user": "Doe, John", "requests_per_hour": i + 1})
	}
	env.InjectFault(http.MethodPost, simulator.RulesTable, len(names), simulator.AfterCommit(simulator.DropConnection))
	traffic := env.CaptureTraffic(func() {
		env.apply().assertSuccess()
		for _, name := range names {
			env.readDataSource(newRuleDataSource(), blockArgs{"name": name}, nil).assertSuccess()
		}
		env.addRuleResource("x", blockArgs{"user": "x^ORactive=true"})
		env.addRuleResource("y", blockArgs{"role": " JavaScript: gs.log(1)"})
		env.apply().assertError(`"x^ORactive=true" cannot be looked up`, `"JavaScript: gs.log(1)" cannot be looked up`)
	})
	for _, name := range names {
		env.assertColumns(name, simulator.Row{"user": userID})
	}
	env.assertRuleCount(len(names))
	fixture.AssertEqual(t, "scripts evaluated", len(traffic.Scripts), 0)
}

func TestRuleResource_MalformedUnrelatedRows_AreIgnored(t *testing.T) {
	env := newProtocolEnv(t)
	env.AddRow(simulator.RulesTable, simulator.Row{})
	env.AddRow(simulator.RulesTable, simulator.Row{
		"name": "malformed", "requests": "1,000", "type": "Group", "rest_api_resource": "FETCH *", "active": "maybe",
	})
	hiddenID := env.AddRule(simulator.Row{"name": "partly hidden", "table": "problem"})
	env.HideColumn(simulator.RulesTable, "requests", func(row simulator.Row) bool { return row.ID() == hiddenID })
	env.addRuleResource("a", nil)
	env.apply().assertSuccess()
	env.assertEmptyPlan()
	env.readDataSource(newRulesDataSource(), blockArgs{}, nil).assertSuccess("Some rules cannot be read")
	env.readDataSource(newUsageDataSource(), blockArgs{}, nil).assertSuccess()
}

func TestRuleResource_ImportBySysIDOrName_IsNoDiff(t *testing.T) {
	env := newProtocolEnv(t)
	id := env.AddRule(simulator.Row{"name": "a", "type": "User", "user": env.UserID("itil")})
	env.AddRule(simulator.Row{"name": "Second, with ^"})
	byID := env.addRuleResource("a", blockArgs{"user": env.UserID("itil")})
	byName := env.addRuleResource("Second, with ^", blockArgs{"endpoint": "get /api/now/v2/table/incident"})
	env.importResource(byID, strings.ToUpper(id)).assertSuccess()
	env.importResource(byName, " second, with ^ ").assertSuccess()
	env.assertEmptyPlan()
}

func TestRuleResource_ImportAmbiguousOrUnknownName_Fails(t *testing.T) {
	env := newProtocolEnv(t)
	firstID := env.AddRule(simulator.Row{"name": "same"})
	secondID := env.AddRule(simulator.Row{"name": "same", "table": "problem"})
	rule := env.addRuleResource("a", nil)
	env.importResource(rule, "same").assertError(`2 rules are named "same"`, firstID, secondID)
	env.importResource(rule, "javascript:nothing").assertError(`has no rule "javascript:nothing"`)

	hiddenID := env.AddRule(simulator.Row{"name": "hidden", "table": "cmdb_ci"})
	env.HideRows(simulator.RulesTable, func(row simulator.Row) bool { return row.ID() == hiddenID })
	env.importResource(rule, "hidden").assertError("that this account can see")
}
