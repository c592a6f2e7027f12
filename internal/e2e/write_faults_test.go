package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var sysIDQuirks = map[string]simulator.Quirks{
	"client sys_id accepted": {},
	"client sys_id ignored":  {IgnoresClientSysID: true},
}

func TestRuleResource_UndeletableDuplicate_WarnsWithoutTainting(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{IgnoresClientSysID: true})
	env.InjectFault(http.MethodPost, rulesTable, 1, simulator.WithDelayedCommit(simulator.DropConnection))
	env.InjectFault(http.MethodDelete, rulesTable, simulator.Always, simulator.RespondStatus(403))
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply().assertContains(`Rule "a" may have a duplicate`)
	fixture.AssertEqual(t, "tainted", env.readStateRules()["a"].Tainted, false)
}

func TestRuleResource_NameConflict_PrintsImportBlock(t *testing.T) {
	env := newTestEnv(t)
	id := env.AddRule(row{"name": "a", "table": "problem"})
	env.writeConfig(ruleBlock("a")).
		applyExpectingError().
		assertContains(`The name "a" is already used`,
			fmt.Sprintf("import { to = servicenow_rate_limit_rule.<name> id = %q }", id))
	env.assertStateMatchesServer(0)
}

func TestRuleResource_KilledDuringCreate_RecoversByImport(t *testing.T) {
	env := newTestEnv(t)
	saved := env.injectAndNotify(http.MethodPost, true, simulator.NeverRespond)
	signal := env.writeConfig(ruleBlock("a")).startApply("-lock=false")
	<-saved
	signal(syscall.SIGKILL)

	id := env.getServerRule("a").ID()
	env.applyExpectingError().assertContains(fmt.Sprintf("id = %q", id))
	env.writeConfig(ruleBlock("a"), formatImportBlock("a", id)).apply().assertContains("1 imported, 0 added, 0 changed")
	env.assertStateMatchesServer(1)
}

func (env *testEnv) startOutage(x *simulator.Exchange) {
	env.InjectFault("", "", simulator.Always, simulator.RespondStatus(503))
	simulator.DropConnection(x)
}

func TestRuleResource_UnconfirmedCreate_IsTaintedAndRecovered(t *testing.T) {
	for name, quirks := range sysIDQuirks {
		t.Run(name, func(t *testing.T) {
			env := newTestEnvWithQuirks(t, quirks)
			env.InjectFault(http.MethodPost, rulesTable, 1, simulator.AfterCommit(env.startOutage))
			env.writeConfig(ruleBlock("a", `user = "itil"`)).
				applyExpectingError().
				assertContains("to confirm whether the rule was saved", "recorded in state as tainted")
			env.ClearFaults()
			env.apply().assertContains("If that rule is tainted").assertNotContains("redundant")
			env.assertStateMatchesServer(1)
		})
	}
}

func TestRuleResource_UnconfirmedCreate_FindsTruncatedName(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{IgnoresClientSysID: true, MaxNameLength: 6})
	existingID := env.AddRule(row{"name": "A long", "type": "User", "user": env.userID("itil")})
	env.InjectFault(http.MethodPost, rulesTable, 1, simulator.AfterCommit(env.startOutage))
	env.writeConfig(ruleBlock("a", `name = "A long name"`, `user = "itil"`)).
		applyExpectingError().
		assertContains("recorded in state as tainted")
	env.ClearFaults()
	env.writeConfig(ruleBlock("a", `user = "itil"`)).apply().assertContains("1 added, 0 changed, 1 destroyed")
	env.assertStateMatchesServer(1)
	fixture.AssertEqual(t, "the rule that already existed", env.getServerRule("A long").ID(), existingID)
}

func TestRuleResource_RejectedCreate_IsNotRetried(t *testing.T) {
	env := newTestEnv(t)
	statuses := []int{400, 403, 404, 409, 422}
	for _, status := range statuses {
		env.InjectFault(http.MethodPost, rulesTable, 1, simulator.RespondStatus(status))
	}
	traffic := env.captureTraffic(func() {
		env.writeConfig(env.manyRulesBlock(len(statuses))).
			applyExpectingError().
			assertContains("400 Bad Request", "403 Forbidden", "rate_limit_admin", "409 Conflict")
	})
	fixture.AssertEqual(t, "inserts", len(traffic.Filter(http.MethodPost, rulesTable)), len(statuses))
	env.assertStateMatchesServer(0)
}

func TestRuleResource_UpdateWithDroppedValue_SavesActualState(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{MaxNameLength: 5})
	env.writeConfig(ruleBlock("a")).apply()
	env.SetColumnReadOnly(rulesTable, "active")
	env.writeConfig(ruleBlock("a", `name = "too long"`, "active = false", "requests_per_hour = 5")).
		applyExpectingError().
		assertContains("value of active was sent", "value of name was sent")
	state := env.readStateRules()["a"]
	fixture.AssertEqual(
		t,
		"state",
		strings.Join(
			[]string{state.getAttribute("name"), state.getAttribute("active"), state.getAttribute("requests_per_hour")},
			"|",
		),
		"too l|true|5",
	)
}

func TestRuleResource_AllUsersConflict_NamesExistingRule(t *testing.T) {
	env := newTestEnv(t)
	id := env.AddRule(row{"name": "dormant", "active": "false"})
	conflictMessage := fmt.Sprintf(`rule "dormant" (sys_id %s) already exists`, id)
	env.writeConfig(ruleBlock("a"), ruleBlock("b", `user = "itil"`)).
		applyExpectingError().
		assertContains(`The instance would reject rule "a"`, "Unable to create", conflictMessage)
	env.writeConfig(ruleBlock("b")).applyExpectingError().assertContains("Unable to update", conflictMessage)
	fixture.AssertEqual(t, "apply_to", env.readStateRules()["b"].getAttribute("apply_to"), "single_user")
	env.assertStateMatchesServer(1)
}

func TestRuleResource_UnverifiedCreator_NeverDeletesRow(t *testing.T) {
	env := newTestEnvWithQuirks(t, simulator.Quirks{IgnoresClientSysID: true})
	env.DenyAccess(simulator.UsersTable)
	env.InjectFault(http.MethodPost, rulesTable, 1, func(x *simulator.Exchange) {
		env.AddRule(row{"name": "a"})
		simulator.DropConnection(x)
	})
	env.writeConfig(ruleBlock("a")).
		applyExpectingError().
		assertContains("its creator could not be verified")
	env.plan().assertContains("Unable to verify a possible successor rule")
	env.mustRun("destroy", "-auto-approve")
	env.assertColumns("a", row{"sys_created_by": "admin"})
}
