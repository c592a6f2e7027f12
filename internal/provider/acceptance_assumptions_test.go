package provider

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// Each test in this file verifies an assumption that the provider makes about ServiceNow. Where the provider
// supports either behaviour, the test logs the observed one.

var acceptanceCountsTable = servicenow.Table{
	Name:    "sys_rate_limit_count",
	Columns: strings.Fields("sys_id rate_limit_rule user count_start request_count"),
}

// addRule inserts an all-users rule on the nonexistent table, with columns overriding the defaults.
func (env *acceptanceEnv) addRule(columns record) (record, error) {
	rule := record{
		"name":         env.prefix,
		"api":          "Table API",
		"version":      "v2",
		"api_resource": "GET /now/v2/table/{tableName}",
		"table":        env.prefix,
		"requests":     "100",
		"type":         "All",
	}
	maps.Copy(rule, columns)
	return env.Insert(env.t.Context(), acceptanceRulesTable, rule, nil)
}

func (env *acceptanceEnv) mustAddRule(columns record) record {
	env.t.Helper()
	rule, err := env.addRule(columns)
	fixture.RequireNoError(env.t, err)
	return rule
}

func (env *acceptanceEnv) newUserRule(name string) record {
	return record{"name": env.prefix + name, "type": "User", "user": env.currentUser.ID()}
}

func TestAccAPI_RuleInsert_DerivesRESTAPIResource(t *testing.T) {
	env := newAcceptanceEnv(t)
	rule := env.mustAddRule(env.newUserRule(" javascript:'a^b,c'"))
	fixture.RequireNoError(t, acceptanceRulesTable.RequireColumns(rule, acceptanceRulesTable.Columns...))
	for column, expected := range (record{
		"name": env.prefix + " javascript:'a^b,c'", "rest_api_resource": "GET /now/v2/table/" + env.prefix,
		"active": "true", "type": "User",
		"user.user_name": env.currentUser["user_name"], "sys_created_by": env.currentUser["user_name"],
		"sys_updated_by": env.currentUser["user_name"],
	}) {
		if rule[column] != expected {
			t.Errorf("column %s = %q, expected %q", column, rule[column], expected)
		}
	}
	route := "GET /" + env.prefix + "/v1/orders/{id}"
	if other := env.mustAddRule(record{"api_resource": route, "table": ""}); other["rest_api_resource"] != route {
		t.Errorf("rest_api_resource = %q, expected %q", other["rest_api_resource"], route)
	}
}

func TestAccAPI_InvalidRule_BusinessRuleRejects(t *testing.T) {
	env := newAcceptanceEnv(t)
	env.mustAddRule(record{"active": "false"})
	for description, columns := range map[string]record{
		"duplicate of an inactive all-users rule": {"name": env.prefix + " second"},
		"empty api_resource": {"name": env.prefix + " no route", "api_resource": "",
			"active": "false"},
		"zero limit": {"name": env.prefix + " zero", "api_resource": "POST /now/v2/table/{tableName}",
			"requests": "0"},
		"table route without a table": {"name": env.prefix + " no table", "table": "",
			"active": "false"},
	} {
		t.Run(description, func(t *testing.T) {
			_, err := env.addRule(columns)
			if !servicenow.HasStatus(err, http.StatusForbidden) ||
				!strings.Contains(err.Error(), "aborted by Business Rule") {
				t.Errorf("addRule() error = %v, expected 403 from a business rule", err)
			}
		})
	}
}

func TestAccAPI_ClientSysID_IsUniqueOrIgnored(t *testing.T) {
	env := newAcceptanceEnv(t)
	clientSysID := fmt.Sprintf("%x", env.prefix[len(env.prefix)-16:])
	rule := env.mustAddRule(record{"sys_id": clientSysID})
	t.Log("client-supplied sys_id is used:", rule.ID() == clientSysID)
	if rule.ID() == clientSysID {
		duplicate := env.newUserRule(" again")
		duplicate["sys_id"] = clientSysID
		if _, err := env.addRule(duplicate); !servicenow.HasStatus(err, http.StatusForbidden) {
			t.Errorf("insert with a duplicate sys_id returned %v, expected 403", err)
		}
	}

	t.Log("maximum name length:", len(env.mustAddRule(env.newUserRule(strings.Repeat("x", 5000)))["name"]))
	_, err := env.addRule(env.newUserRule(" same audience"))
	t.Log("error for a duplicate user rule:", err)
	_, err = env.addRule(record{"api_resource": "POST /now/v2/table/{tableName}"})
	t.Log("error for a duplicate name:", err)
}

func TestAccAPI_QueriesAndPaging_ReturnMatchingRows(t *testing.T) {
	env := newAcceptanceEnv(t)
	env.config.PageSize = 2
	var err error
	env.Client, err = servicenow.New(env.config)
	fixture.RequireNoError(t, err)
	var ids []string
	for _, method := range []string{"GET", "PUT", "PATCH"} {
		ids = append(
			ids,
			env.mustAddRule(record{"name": env.prefix + method,
				"api_resource": method + " /now/v2/table/{tableName}/{sys_id}"}).
				ID(),
		)
	}
	slices.Sort(ids)
	for description, query := range map[string]servicenow.Query{
		"IN":             servicenow.In("sys_id", ids...),
		"^OR":            servicenow.In("sys_id", ids[0]).Or(servicenow.In("table", env.prefix)),
		"STARTSWITH":     servicenow.StartsWith("name", env.prefix),
		"an empty value": servicenow.In("table", env.prefix).And(servicenow.In("user", "")),
	} {
		var found []string
		for _, rule := range env.listRows(acceptanceRulesTable, query) {
			found = append(found, rule.ID())
		}
		if !slices.Equal(found, ids) {
			t.Errorf("query with %s returned %v, expected %v", description, found, ids)
		}
	}
	if _, coverage, err := env.ListFirst(
		t.Context(),
		acceptanceRulesTable,
		servicenow.In("sys_id", ids...),
		1,
	); coverage.Total != 3 {
		t.Errorf("ListFirst() = %+v, %v, expected a total of 3", coverage, err)
	}
	groups, err := env.CountByGroup(
		t.Context(),
		acceptanceRulesTable.Name,
		servicenow.In("sys_id", ids...),
		"sys_created_on",
		"table",
		"type",
	)
	isExpected := len(groups) == 1 && groups[0].Count == 3 &&
		maps.Equal(groups[0].Values, record{"table": env.prefix, "type": "All"})
	if !isExpected && !servicenow.IsDenied(err) {
		t.Errorf("CountBy() = %v, %v, expected one group of 3 rows", groups, err)
	}

	fixture.RequireNoError(t, env.Delete(t.Context(), acceptanceRulesTable, ids[0]))
	if err := env.Delete(t.Context(), acceptanceRulesTable, ids[0]); !servicenow.HasStatus(err, http.StatusNotFound) {
		t.Errorf("second Delete() = %v, expected 404", err)
	}
}

func TestAccAPI_QueryTimestamps_UseOneTimeZone(t *testing.T) {
	env := newAcceptanceEnv(t)
	rule := env.mustAddRule(nil)
	savedAt, err := rule.ParseTime("sys_updated_on")
	fixture.RequireNoError(t, err)
	offset, err := env.DetectZoneOffset(t.Context(), acceptanceRulesTable, "sys_updated_on", rule)
	fixture.RequireNoError(t, err)
	if offset == 0 {
		t.Log(
			"query timestamps are parsed as UTC; if this account's time zone is GMT, " +
				"other accounts may differ",
		)
	} else {
		t.Log("UTC offset of query timestamps:", offset)
	}

	bySysID := servicenow.In("sys_id", rule.ID())
	countFrom := func(at time.Time) int {
		return len(
			env.listRows(acceptanceRulesTable, bySysID.And(servicenow.AtOrAfter("sys_updated_on", at.Add(offset)))),
		)
	}
	if countFrom(savedAt) != 1 {
		t.Error("a query for sys_updated_on >= the rule's own timestamp did not return the rule")
	}
	t.Log("the account has query_range:", countFrom(savedAt.Add(time.Second)) == 0)

	groups, err := env.CountByGroup(t.Context(), acceptanceRulesTable.Name, bySysID, "sys_updated_on", "table")
	isExpected := len(groups) == 1 && groups[0].First.Equal(savedAt) && groups[0].Last.Equal(savedAt)
	if !isExpected && !servicenow.IsDenied(err) {
		t.Errorf("CountBy() = %v, %v, expected a minimum and maximum of %s", groups, err, savedAt)
	}
}

func TestAccAPI_UnknownAggregateField_Returns400(t *testing.T) {
	env := newAcceptanceEnv(t)
	bySysID := servicenow.In("sys_id", env.mustAddRule(nil).ID())
	_, err := env.CountByGroup(t.Context(), acceptanceRulesTable.Name, bySysID, "u_no_such_column", "table")
	if !servicenow.HasStatus(err, http.StatusBadRequest) || !strings.Contains(err.Error(), "_fields parameter") {
		t.Errorf("CountByGroup() with an unknown field = %v, expected 400 for an invalid parameter", err)
	}
}

func TestAccAPI_GuestPublicAndViews_AreListed(t *testing.T) {
	env := newAcceptanceEnv(t)
	countByName := func(table, column, name string) int {
		return len(
			env.listRows(
				servicenow.Table{Name: table, Columns: []string{"sys_id", column}},
				servicenow.In(column, name),
			),
		)
	}
	if countByName("sys_user", "user_name", "guest") != 1 || countByName("sys_user_role", "name", "public") != 1 {
		t.Error("expected exactly one user named guest and one role named public")
	}
	views := servicenow.Table{Name: "sys_db_view", Columns: []string{"sys_id", "name"}}
	rows, _, err := env.ListFirst(t.Context(), views, servicenow.Query{}, 1)
	if err != nil && !servicenow.IsDenied(err) {
		t.Fatal(err)
	}
	for _, view := range rows {
		fixture.RequireNoError(t, views.RequireColumns(view, "name"))
	}
}

// TestAccAPI_UngrantedRole_LogsWhetherRuleMatches needs rules on an existing endpoint. They have the maximum limit, so
// they reject no request.
func TestAccAPI_UngrantedRole_LogsWhetherRuleMatches(t *testing.T) {
	env := newAcceptanceEnv(t)
	roles := servicenow.Table{Name: "sys_user_role", Columns: []string{"sys_id", "name"}}
	for _, role := range env.listRows(roles, servicenow.In("name", "public", "import_admin")) {
		rule := env.mustAddRule(record{
			"name":         env.prefix + role["name"],
			"type":         "Role",
			"role":         role.ID(),
			"requests":     "2147483647",
			"api":          "Aggregate API",
			"version":      "v1",
			"api_resource": "GET /now/v1/stats/{tableName}",
			"table":        acceptanceCountsTable.Name,
		})
		byRule := servicenow.In("rate_limit_rule", rule.ID())
		_, err := env.CountByGroup(t.Context(), acceptanceCountsTable.Name, byRule, "count_start", "user")
		fixture.RequireNoError(t, err)
		env.waitForCountCommit()
		isCounted := len(
			env.listRows(acceptanceCountsTable, byRule.And(servicenow.In("user", env.currentUser.ID()))),
		) > 0
		t.Logf(
			"a rule for role %s matches this account: %t (meaningful only if the account lacks the grant)",
			role["name"],
			isCounted,
		)
		fixture.RequireNoError(t, env.Delete(t.Context(), acceptanceRulesTable, rule.ID()))
	}
}

// waitForCountCommit waits until the nodes of a live instance have committed their counts, which they do every 30
// seconds.
func (env *acceptanceEnv) waitForCountCommit() {
	if env.config.URL.Scheme == "https" { // the simulator commits immediately
		time.Sleep(45 * time.Second)
	}
}

func TestAccAPI_Catalogue_ListsRoutes(t *testing.T) {
	env := newAcceptanceEnv(t)
	routes, err := env.ListRoutes(t.Context(), "now")
	fixture.RequireNoError(t, err)
	if !slices.ContainsFunc(routes, func(r servicenow.Route) bool {
		return r.API == "Attachment API" && r.Method == http.MethodGet &&
			strings.HasSuffix(r.Path, "/now/attachment/{sys_id}/file")
	}) {
		t.Errorf("none of the %d routes is the Attachment API route", len(routes))
	}
	if routes, err = env.ListRoutes(t.Context(), env.prefix); err != nil || len(routes) > 0 {
		t.Errorf("routes of an unknown namespace = %v, %v, expected none", routes, err)
	}
}

// TestAccAPI_Enforcement_RecordsAndResetsViolations needs a rule on an existing endpoint. It limits only the current
// user, on an endpoint that the provider never calls.
func TestAccAPI_Enforcement_RecordsAndResetsViolations(t *testing.T) {
	env := newAcceptanceEnv(t)
	violations := servicenow.Table{
		Name:    "sys_rate_limit_violations",
		Columns: strings.Fields("sys_id rate_limit_rule user sys_created_on"),
	}
	columns := env.newUserRule("")
	maps.Copy(
		columns,
		record{
			"api":          "Aggregate API",
			"version":      "v1",
			"api_resource": "GET /now/v1/stats/{tableName}",
			"table":        acceptanceCountsTable.Name,
			"requests":     "1",
		},
	)
	rule := env.mustAddRule(columns)
	byRule := servicenow.In("rate_limit_rule", rule.ID())

	// Nodes commit their counts every 30 seconds.
	waitUntil := func(description string, condition func() bool) {
		start := time.Now()
		for interval := 10 * time.Millisecond; !condition(); interval = min(2*interval, 5*time.Second) {
			if time.Since(start) > 3*time.Minute {
				t.Fatalf("timed out after 3m waiting for %s", description)
			}
			time.Sleep(interval)
		}
	}
	waitUntil("a 429", func() bool {
		_, err := env.CountByGroup(
			throttle.WithFailFast(t.Context()),
			acceptanceCountsTable.Name,
			byRule,
			"count_start",
			"user",
		)
		quota, isExhausted := errors.AsType[*servicenow.QuotaError](err)
		if !isExhausted {
			fixture.RequireNoError(t, err)
		} else if quota.Limit != 1 || quota.ResetAt.IsZero() || quota.RuleID != "" && quota.RuleID != rule.ID() {
			t.Errorf("quota error = %+v, expected limit 1, a reset time and rule %s", quota, rule.ID())
		}
		return isExhausted
	})
	for table, timeColumn := range map[*servicenow.Table]string{
		&acceptanceCountsTable: "count_start",
		&violations:            "sys_created_on",
	} {
		waitUntil("a row in "+table.Name, func() bool { return len(env.listRows(*table, byRule)) > 0 })
		row := env.listRows(*table, byRule)[0]
		fixture.RequireNoError(t, table.RequireColumns(row, table.Columns...))
		at, err := row.ParseTime(timeColumn)
		if err != nil || time.Since(at).Abs() > 70*time.Minute ||
			row["user"] != env.currentUser.ID() {
			t.Errorf("%s row = %v, expected the current user and a timestamp within 70m", table.Name, row)
		}
	}

	env.waitForCountCommit()
	t.Logf(
		"under a limit of 1, with %d violations, the counts are: %v",
		len(env.listRows(violations, byRule)),
		env.listRows(acceptanceCountsTable, byRule),
	)

	_, err := env.Update(t.Context(), acceptanceRulesTable, rule.ID(), record{"requests": "2"})
	fixture.RequireNoError(t, err)
	waitUntil("a reset", func() bool {
		return !slices.ContainsFunc(env.listRows(violations, byRule), func(violation record) bool {
			at, err := violation.ParseTime("sys_created_on")
			return err != nil || !at.Before(time.Now().Truncate(time.Hour))
		})
	})
}
