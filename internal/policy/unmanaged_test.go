package policy

import (
	"net/http"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const servicePattern = "svc_*"

func TestUnmanagedUsers_UpdateAndDestroy_KeepTheirRules(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, serviceUser, 100)
	config := newConfig(limits{"*": 1000}).withUnmanaged(servicePattern)
	resource := env.create(config)
	env.addRule(incidents, "svc_cmdb_sync", 1)
	resource.assertEmptyPlan(config).assertNoFindings()

	resource.apply(newConfig(limits{"*": 2000}).withUnmanaged(servicePattern)).requireSuccess()
	resource.apply(nil).requireSuccess()
	env.assertRules(incidents, "svc_cmdb_sync=1 svc_reporting=100")
}

func TestUnmanagedUsers_UserReleasedAndAdopted_WritesNothing(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{serviceUser: 100}))
	env.assertNoWrites(func() {
		resource.apply(newConfig(nil).withUnmanaged(servicePattern)).requireSuccess()
		resource.apply(newConfig(nil)).requireFailure("match its configuration exactly")
		resource.apply(newConfig(limits{serviceUser: 200}).withUnmanaged(servicePattern)).
			requireFailure("match its configuration exactly")
		resource.apply(newConfig(limits{serviceUser: 100}).withUnmanaged(servicePattern)).
			requireSuccess("adopts 1 existing rule")
	})
	resource.apply(newConfig(nil).withUnmanaged(servicePattern)).requireSuccess()
	env.assertRules(incidents, "")
}

func TestUnmanagedUsers_Reduction_GateUsesTheirActiveRule(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000}).withUnmanaged(servicePattern))
	env.seedCounts(serviceUser, 800)
	reduction := newConfig(limits{"*": 100}).withUnmanaged(servicePattern)
	resource.plan(reduction).requireFailure().assertTableRow(serviceUser + " " + incidents + " 800")

	ruleID := env.addRule(incidents, serviceUser, 900)
	resource.plan(reduction).
		requireSuccess("throttles no recorded caller", "reduces the fallback limit of 1 unmanaged user")
	env.UpdateRow(rulesTable, ruleID, row{"active": "false"})
	resource.plan(reduction).requireFailure("would throttle 1 user")
}

func TestUnmanagedUsers_EmptyUserName_RuleIsUnmanaged(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	config := newConfig(limits{"*": 1000}).withUnmanaged(servicePattern)
	resource := env.create(config)
	env.AddRule(row{"type": "User", "user": env.AddUser("")})
	env.assertNoWrites(func() {
		resource.apply(config).requireSuccess("treats 1 rule with an unknown user name as unmanaged")
	})
}

func TestUnmanagedUsers_ImportWithHiddenUserName_RuleIsUnmanaged(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	env.addRule(incidents, serviceUser, 100)
	env.HideColumn(simulator.UsersTable, "user_name", func(row) bool { return true })
	env.assertNoWrites(func() {
		env.newResource().planImport(newConfig(nil).withUnmanaged(servicePattern)).apply().
			requireSuccess("with an unknown user name as unmanaged")
	})
}

func TestUnmanagedUsers_FailedApplyAddsEndpoint_TheirRuleStaysUnmanaged(t *testing.T) {
	t.Parallel()
	withoutUser := newConfig(limits{"*": 100})
	withUser := newConfig(limits{"*": 100, serviceUser: 500}).withUnmanaged(servicePattern)
	extended := newConfig(limits{"*": 200}, incidents, problems).withUnmanaged(servicePattern)
	overridden := newConfig(limits{"*": 200}, incidents, problems).withUnmanaged(servicePattern).
		withOverride(incidents, limits{serviceUser: 500})
	for name, test := range map[string]struct {
		applied, failed, next *Config
		expected              string
	}{
		"pattern reverted":         {withoutUser, extended, withoutUser, "svc_reporting=9000"},
		"user's override reverted": {withUser, overridden, withUser, "svc_reporting=9000"},
		"user's override retried":  {withUser, overridden, overridden, "*=200 svc_reporting=9000"},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, simulator.Quirks{})
			resource := env.create(test.applied)
			env.addRule(problems, serviceUser, 9000)
			env.failWrites(http.MethodPatch, http.StatusBadRequest)
			resource.apply(test.failed).requireFailure("wrote 1 of 2")
			env.ClearFaults()
			resource.apply(test.next).requireSuccess()
			env.assertRules(problems, test.expected)
		})
	}
}

func TestUnmanagedUsers_MatchedUnderTwoNames_EitherEntryKeepsRule(t *testing.T) {
	t.Parallel()
	for _, remaining := range []string{serviceUser, "second"} {
		t.Run(remaining, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{})
			env.addRule(incidents, serviceUser, 5000)
			resource := env.create(newConfig(limits{"*": 100}).withUnmanaged(serviceUser))
			env.renameUser(serviceUser, "second")
			resource.apply(newConfig(limits{"*": 100}).withUnmanaged(serviceUser, "second")).requireSuccess()
			env.renameUser("second", "third")

			resource.apply(newConfig(limits{"*": 100}).withUnmanaged(remaining)).requireSuccess()
			env.assertRules(incidents, "*=100 third=5000")
		})
	}
}
