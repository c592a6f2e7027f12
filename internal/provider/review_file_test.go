package provider

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/nowlimits/terraform-provider-servicenow/internal/report"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// captureReviewFile calls action with review_file set, and returns the content of the file.
func (env *protocolEnv) captureReviewFile(action func()) []byte {
	env.t.Helper()
	path := filepath.Join(env.t.TempDir(), "review.jsonl")
	fixture.RequireNoError(env.t, os.WriteFile(path, nil, 0o600))
	config := env.providerConfig
	env.providerConfig = blockArgs{"review_file": path}
	maps.Copy(env.providerConfig, config)
	action()
	env.providerConfig = config
	content, err := os.ReadFile(path)
	fixture.RequireNoError(env.t, err)
	return content
}

// assertReviewLines compares the lines that action writes, formatted by formatReviewLine, with expected.
func (env *protocolEnv) assertReviewLines(action func(), expected ...string) []report.ReviewLine {
	env.t.Helper()
	lines, err := report.ParseReviewLines(env.captureReviewFile(action))
	fixture.RequireNoError(env.t, err)
	var actual []string
	for _, line := range lines {
		actual = append(actual, formatReviewLine(line))
	}
	if fmt.Sprintf("%q", actual) != fmt.Sprintf("%q", expected) {
		env.t.Fatalf("review lines = %q, expected %q", actual, expected)
	}
	return lines
}

func (env *protocolEnv) assertPlanWrites(expected ...string) []report.ReviewLine {
	env.t.Helper()
	return env.assertReviewLines(func() { env.plan() }, expected...)
}

// formatReviewLine returns the action, verdict, changes, callers, blocks and unobserved tables of line.
func formatReviewLine(line report.ReviewLine) string {
	formatLimits := func(oldLimit, newLimit *int64) string {
		texts := []string{"none", "none"}
		for i, limit := range []*int64{oldLimit, newLimit} {
			if limit != nil {
				texts[i] = fmt.Sprint(*limit)
			}
		}
		return strings.Join(texts, "->")
	}
	parts := []string{fmt.Sprint(line.Action, " ", line.Verdict)}
	for _, c := range line.Changes {
		part := fmt.Sprint(filepath.Base(c.Endpoint), " ", c.Audience, " ", formatLimits(c.OldLimit, c.NewLimit))
		if c.IsDrift {
			part += " drift"
		}
		parts = append(parts, part)
	}
	for _, c := range line.Callers {
		parts = append(parts, fmt.Sprintf("%s peak %d throttled=%t", c.User, c.Peak, c.IsThrottled))
	}
	for _, b := range line.Blocks {
		parts = append(
			parts,
			fmt.Sprintf("%s blocked %d times %s", b.User, b.Violations, formatLimits(b.OldLimit, b.NewLimit)),
		)
	}
	for _, endpoint := range line.UnobservedEndpoints {
		parts = append(parts, filepath.Base(endpoint)+" unobserved")
	}
	return strings.Join(parts, "; ")
}

// planDestroy plans the deletion of resource.
func (env *protocolEnv) planDestroy(resource *testResource) {
	env.t.Helper()
	resp, err := env.startProvider().PlanResourceChange(env.t.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: resource.typeName, Config: env.encodeJSON(nil), ProposedNewState: env.encodeJSON(nil),
		PriorState: resource.state, PriorIdentity: resource.identity, PriorPrivate: resource.private,
	})
	fixture.RequireNoError(env.t, err)
	env.newResult(resp.Diagnostics).assertSuccess()
}

// observeRequests simulates 60 requests by itil to the incident table, within one fully observed hour.
func (env *protocolEnv) observeRequests() {
	env.clock.Advance(time.Hour)
	env.SimulateRequests("itil", "incident", 60)
	env.clock.Advance(time.Hour)
}

func TestReviewFile_RuleChange_WritesVerdictAndChanges(t *testing.T) {
	for name, test := range map[string]struct {
		overrides blockArgs
		expected  []string
	}{
		"unchanged":           {nil, nil},
		"equivalent spelling": {blockArgs{"endpoint": "get /api/now/v2/table/incident"}, nil},
		"rename":              {blockArgs{"name": "b"}, []string{"update no_cut"}},
		"increase": {
			blockArgs{"requests_per_hour": 900}, []string{"update no_cut; incident all_users 100->900"},
		},
		"deactivation": {blockArgs{"active": false}, []string{"update no_cut; incident all_users 100->none"}},
		"safe reduction": {
			blockArgs{"requests_per_hour": 60},
			[]string{"update passed; incident all_users 100->60; itil peak 60 throttled=false"},
		},
		"throttling reduction": {
			blockArgs{"requests_per_hour": 59},
			[]string{"update accepted; incident all_users 100->59; itil peak 60 throttled=true"},
		},
		"move to an uncounted endpoint": {
			blockArgs{"endpoint": "GET /now/v2/table/problem"},
			[]string{"update not_judged; incident all_users 100->none; problem all_users none->100; " +
				"problem unobserved"},
		},
		"invalid limit": {blockArgs{"requests_per_hour": 0}, []string{"update failed; incident all_users 100->0"}},
	} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			rule := env.addRuleResource("a", nil)
			env.apply().assertSuccess()
			env.observeRequests()
			rule.config = newRuleConfig("a", test.overrides)
			env.assertPlanWrites(test.expected...)
		})
	}
}

func TestReviewFile_RuleCreateAndDestroy_WritesEveryKey(t *testing.T) {
	env := newProtocolEnv(t)
	env.addRuleResource("all", blockArgs{"requests_per_hour": 10})
	exemption := env.addRuleResource("own", blockArgs{"user": "itil"})
	env.assertPlanWrites(
		"create not_judged; incident all_users none->10; incident unobserved",
		"create no_cut; incident user:itil none->100",
	)
	env.apply().assertSuccess()
	env.observeRequests()

	line := env.assertReviewLines(func() { env.planDestroy(exemption) },
		"delete accepted; incident user:itil 100->none; itil peak 60 throttled=true")[0]
	actual := fmt.Sprint(line.Instance, line.Endpoints, line.Resource, line.Warnings, line.ThrottledCount, line.Errors)
	expected := "127.0.0.1[" + incidentEndpoint + "]" + ruleType +
		`[Removing rule "own" may throttle 1 user] 1 []`
	if actual != expected || line.HoursObserved == 0 || !strings.Contains(line.Evidence, "observed") {
		t.Errorf("line = %+v, expected %s and evidence", line, expected)
	}
}

func TestReviewFile_UncheckedRule_VerdictIsNotEvaluated(t *testing.T) {
	for name, disableCheck := range map[string]func(*protocolEnv){
		"review is off":     func(env *protocolEnv) { env.providerConfig = blockArgs{"plan_review": false} },
		"counts are denied": func(env *protocolEnv) { env.DenyAccess(simulator.CountsTable) },
	} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			rule := env.addRuleResource("a", nil)
			env.apply().assertSuccess()
			env.observeRequests()
			disableCheck(env)
			rule.config["requests_per_hour"] = 5
			env.assertPlanWrites("update not_judged; incident all_users 100->5")
		})
	}
}

func TestReviewFile_PolicyLifecycle_WritesEachAction(t *testing.T) {
	env := newProtocolEnv(t)
	policy := env.addResource(policyType, blockArgs{"endpoints": []string{incidentEndpoint}, "all_users": 100})
	env.assertPlanWrites("create not_judged; incident all_users none->100; incident unobserved")
	env.apply().assertSuccess()
	env.observeRequests()

	policy.config["all_users"] = 5
	line := env.assertPlanWrites("update failed; incident all_users 100->5; itil peak 60 throttled=true")[0]
	if line.Resource != policyType || !strings.Contains(fmt.Sprint(line.Errors), "would throttle 1 user") {
		t.Errorf("line = %+v, expected the resource type and the gate's error", line)
	}
	env.assertReviewLines(func() { env.planDestroy(policy) }, "delete no_cut; incident all_users 100->none")
}

func TestRuleResource_PlanEndsEmergencyBlock_WarnsAndNamesUser(t *testing.T) {
	const endsBlock = `Rule "own" ends an emergency block`
	edit := func(columns simulator.Row) func(*protocolEnv, *testResource) {
		return func(env *protocolEnv, _ *testResource) {
			env.UpdateRow(simulator.RulesTable, env.getServerRule("own").ID(), columns)
		}
	}
	reduce := edit(simulator.Row{"requests": "5"})
	for name, test := range map[string]struct {
		block                         func(*protocolEnv, *testResource)
		expectedWarning, expectedLine string
	}{
		"limit reduced": {
			reduce, endsBlock, "update no_cut; incident user:itil 5->100 drift; itil blocked 25 times 5->100",
		},
		"rule deactivated": {
			edit(simulator.Row{"active": "false"}), endsBlock,
			"update no_cut; incident user:itil none->100 drift; itil blocked 20 times 10->100",
		},
		"rule deleted": {
			func(env *protocolEnv, _ *testResource) {
				env.DeleteRow(simulator.RulesTable, env.getServerRule("own").ID())
			},
			endsBlock, "create no_cut; incident user:itil none->100 drift; itil blocked 20 times 10->100",
		},
		"private state of an earlier release": {
			func(env *protocolEnv, rule *testResource) {
				private, err := json.Marshal(map[string][]byte{
					rulePrivateKey: fmt.Appendf(nil, `{"id":%q,"audience_name":"itil"}`, env.getServerRule("own").ID()),
				})
				fixture.RequireNoError(env.t, err)
				rule.private = private
				reduce(env, rule)
			},
			endsBlock, "update no_cut; incident user:itil 5->100 drift; itil blocked 25 times 5->100",
		},
		"new limit configured": {
			func(env *protocolEnv, rule *testResource) {
				reduce(env, rule)
				rule.config["requests_per_hour"] = 50
			},
			"sets a new limit that ends an emergency block",
			"update no_cut; incident user:itil 5->50 drift; itil blocked 25 times 5->50",
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := newProtocolEnv(t)
			env.addRuleResource("all", blockArgs{"requests_per_hour": 10})
			rule := env.addRuleResource("own", blockArgs{"user": "itil"})
			env.apply().assertSuccess()
			test.block(env, rule)
			env.SimulateRequests("itil", "incident", 30)
			env.plan().assertSuccess(test.expectedWarning, "itil on "+incidentEndpoint)
			env.assertPlanWrites(test.expectedLine) // the first plan's refresh has replaced the applied limit in state
		})
	}
}

func TestRuleResource_IncreaseWithoutBlock_DoesNotWarn(t *testing.T) {
	env := newProtocolEnv(t)
	rule := env.addRuleResource("own", blockArgs{"user": "itil"})
	env.apply().assertSuccess()
	env.UpdateRow(simulator.RulesTable, env.getServerRule("own").ID(), simulator.Row{"requests": "5"})
	env.plan().assertSuccess().assertNotContains("emergency block") // no violation

	rule.config["requests_per_hour"] = 4
	env.apply().assertSuccess()
	env.SimulateRequests("itil", "incident", 30)
	rule.config["requests_per_hour"] = 100
	env.assertPlanWrites("update no_cut; incident user:itil 4->100") // no drift
}

func TestReviewFile_UnchangedResourceDetectsConflict_WritesFailed(t *testing.T) {
	for _, isPolicyUnchanged := range []bool{false, true} {
		t.Run(fmt.Sprint("isPolicyUnchanged=", isPolicyUnchanged), func(t *testing.T) {
			env := newProtocolEnv(t)
			rule := env.addResource(ruleType, newRuleConfig("own", blockArgs{"user": "itil"}))
			policy := env.createPolicy(blockArgs{"all_users": 1000, "unmanaged_users": []string{"itil"}})
			if isPolicyUnchanged {
				rule.config["user"] = "admin"
			} else {
				policy.config["users"], policy.config["unmanaged_users"] = map[string]int{"itil": 100}, nil
				slices.Reverse(env.resources)
			}
			content := env.captureReviewFile(func() { env.plan().assertError("both manage") })
			if !strings.Contains(string(content), `"verdict":"failed"`) {
				t.Errorf("review file = %s, expected a failed line", content)
			}
		})
	}
}
