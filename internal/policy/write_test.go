package policy

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

func TestWriteAll_MixedChange_WritesExemptionsFirstAndDeletesThemLast(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	resource := env.create(newConfig(limits{"*": 1000, "role:itil": 7, "admin": 7}))
	typeByID := map[string]string{}
	for _, rule := range env.ListManagedRules() {
		typeByID[rule.ID()] = rule["type"]
	}

	config := newConfig(limits{"*": 10, "role:import_admin": 7, "svc_monitoring": 5000})
	var order []string
	for _, write := range env.captureWrites(func() { resource.apply(config).requireSuccess() }) {
		order = append(order, write.Method+" "+write.Body["type"]+typeByID[path.Base(write.Path)])
	}
	fixture.AssertEqual(
		t,
		"writes",
		strings.Join(order, ", "),
		"POST User, POST Role, PATCH All, DELETE Role, DELETE User",
	)
}

func TestWriteAll_PolicyOnRulesTable_ExemptsOwnUserFirst(t *testing.T) {
	t.Parallel()
	env := newTestEnv(t, simulator.Quirks{})
	entries := limits{"*": 1, simulator.ServiceAccount: 100, "admin": 5}
	config := newConfig(entries, "POST /now/v2/table/"+rulesTable, incidents, problems)
	traffic := env.CaptureTraffic(func() {
		env.newResource().apply(config).requireSuccess("would limit Terraform's own user", "100 requests per hour")
	})
	fixture.AssertEqual(t, "violations", traffic.ViolationCount, 0)
}

func TestWriteAll_LostResponses_CreatesEachRuleOnce(t *testing.T) {
	t.Parallel()
	faults := []simulator.Fault{
		simulator.AfterCommit(simulator.DropConnection), simulator.AfterCommit(simulator.NeverRespond),
		simulator.AfterCommit(simulator.RespondAccepted), simulator.TruncateBody, simulator.TruncateJSON,
	}
	for _, status := range []int{403, 500, 502, 503, 504, 507} {
		faults = append(faults, simulator.AfterCommit(simulator.RespondStatus(status)))
	}
	faults = append(faults, simulator.WithDelayedCommit(simulator.DropConnection))
	for name, ignoresSysID := range map[string]bool{"client sys_id used": false, "client sys_id ignored": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{IgnoresClientSysID: ignoresSysID, MaxNameLength: 40})
			env.RequestTimeout = 2 * time.Second
			env.HideColumn(rulesTable, "sys_created_by", nil) // only the name identifies a row
			for _, fault := range faults {
				env.InjectFault(http.MethodPost, rulesTable, 1, fault)
			}
			config := newConfig(nil)
			for i := range 20 {
				user := fmt.Sprint("svc_", i)
				env.AddUser(user)
				config.Users[user] = 5
			}
			env.create(config).assertEmptyPlan(config)
			fixture.AssertEqual(t, "rule count", len(env.ListManagedRules()), 20)
		})
	}
}

func TestWriteAll_RuleEditedDuringWait_IsNotWritten(t *testing.T) {
	t.Parallel()
	for method, audience := range map[string]string{
		http.MethodPost: "*", http.MethodPatch: "*", http.MethodDelete: "admin",
	} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			env := newTestEnv(t, simulator.Quirks{})
			resource := env.create(newConfig(limits{"*": 100, "admin": 5}))
			env.InjectFault(method, rulesTable, 1, func(exchange *simulator.Exchange) {
				env.editRule(incidents, audience, 99999)
				simulator.RespondRateLimited("rule", "1")(exchange)
			})
			resource.apply(newConfig(limits{"*": 200, "itil": 500})).requireFailure("while this apply waited")
			env.assertLimit(incidents, audience, 99999)
		})
	}
}
