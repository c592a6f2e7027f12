package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/workspace"
)

const (
	rulesTable       = simulator.RulesTable
	incidentEndpoint = "GET /now/v2/table/incident"
)

type row = simulator.Row

// testEnv is a simulated instance and a root module that is configured to use it.
type testEnv struct {
	*simulator.Instance
	t         *testing.T
	workspace *workspace.Workspace
}

func newTestEnv(t *testing.T) *testEnv {
	t.Helper()
	return newTestEnvWithOptions(t, simulator.Options{})
}

func newTestEnvWithQuirks(t *testing.T, quirks simulator.Quirks) *testEnv {
	t.Helper()
	return newTestEnvWithOptions(t, simulator.Options{Quirks: quirks})
}

func newTestEnvWithOptions(t *testing.T, options simulator.Options) *testEnv {
	t.Helper()
	t.Parallel()
	instance, err := simulator.Start(options)
	fixture.RequireNoError(t, err)
	t.Cleanup(instance.Close)
	env := &testEnv{Instance: instance, t: t, workspace: mirror.NewWorkspace(t.TempDir(), instance.Environment()...)}
	env.setenv(
		"SERVICENOW_INITIAL_BACKOFF=2ms",
		"SERVICENOW_MAX_BACKOFF=10ms",
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
		// A plan starts the provider three times, and both sides generate a P-521 key each time. The release tests
		// and the demo leave the plugin's TLS enabled.
		"TF_DISABLE_PLUGIN_TLS=1",
		"GOGC=400", // for the CLI; the provider sets its own
	)
	env.linkInitializedProvider()
	return env
}

func (env *testEnv) linkInitializedProvider() {
	env.t.Helper()
	for _, name := range []string{".terraform", ".terraform.lock.hcl"} {
		target := filepath.Join(initializedWorkspace.Dir, name)
		fixture.RequireNoError(env.t, os.Symlink(target, filepath.Join(env.workspace.Dir, name)))
	}
	env.writeFile("versions.tf", workspace.RequiredProviders)
}

func (env *testEnv) setenv(entries ...string) {
	env.workspace.Env = append(env.workspace.Env, entries...)
}

func (env *testEnv) writeFile(name, content string) {
	env.t.Helper()
	fixture.RequireNoError(env.t, env.workspace.WriteFile(name, content))
}

func (env *testEnv) writeConfig(blocks ...string) *testEnv {
	env.t.Helper()
	env.writeFile("main.tf", strings.Join(blocks, "\n"))
	return env
}

// ruleBlock returns a servicenow_rate_limit_rule block. Each of lines adds an argument or overrides a default.
func ruleBlock(label string, lines ...string) string {
	arguments := map[string]string{
		"name":              fmt.Sprintf("%q", label),
		"endpoint":          fmt.Sprintf("%q", incidentEndpoint),
		"requests_per_hour": "100",
		"apply_to":          `"all_users"`,
	}
	var blocks []string
	for _, line := range lines {
		name, value, _ := strings.Cut(line, " = ")
		if strings.Contains(name, " ") {
			blocks = append(blocks, line)
			continue
		}
		if applyTo, ok := map[string]string{"user": `"single_user"`, "role": `"users_with_role"`}[name]; ok {
			arguments["apply_to"] = applyTo
		}
		arguments[name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		blocks = append(blocks, name+" = "+arguments[name])
	}
	return fmt.Sprintf("resource \"servicenow_rate_limit_rule\" %q {\n  %s\n}\n", label, strings.Join(blocks, "\n  "))
}

// manyRulesBlock adds ruleCount users and returns a resource block with one rule per user.
func (env *testEnv) manyRulesBlock(ruleCount int, lines ...string) string {
	for i := range ruleCount {
		if name := fmt.Sprintf("svc_%d", i); env.FindID(simulator.UsersTable, name) == "" {
			env.AddUser(name)
		}
	}
	defaults := []string{
		fmt.Sprint("count = ", ruleCount),
		`name = "Rule ${count.index}"`,
		`user = "svc_${count.index}"`,
	}
	return ruleBlock("many", append(defaults, lines...)...)
}

// commandOutput is a command's output. normalized has its whitespace collapsed, which undoes Terraform's line wrapping.
type commandOutput struct {
	t               *testing.T
	raw, normalized string
}

func collapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }

func (env *testEnv) newOutput(raw string) commandOutput {
	env.t.Helper()
	return commandOutput{t: env.t, raw: raw, normalized: collapseWhitespace(raw)}.assertNotContains(
		"produced inconsistent",
		"DATA RACE",
		"panic:",
		"bug in the provider",
		"error in the provider",
		"Plugin did not respond",
	)
}

func (o commandOutput) assertContains(phrases ...string) commandOutput {
	o.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.normalized, collapseWhitespace(phrase)) {
			o.t.Errorf("output does not contain %q:\n%s", phrase, o.raw)
		}
	}
	return o
}

func (o commandOutput) assertNotContains(phrases ...string) commandOutput {
	o.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(o.normalized, collapseWhitespace(phrase)) {
			o.t.Errorf("output unexpectedly contains %q:\n%.5000s", phrase, o.raw)
		}
	}
	return o
}

func (env *testEnv) mustRun(subcommand string, args ...string) commandOutput {
	env.t.Helper()
	raw, err := env.workspace.Run(env.t.Context(), subcommand, args...)
	fixture.RequireNoError(env.t, err)
	return env.newOutput(raw)
}

func (env *testEnv) runExpectingError(subcommand string, args ...string) commandOutput {
	env.t.Helper()
	raw, err := env.workspace.Run(env.t.Context(), subcommand, args...)
	if err == nil {
		env.t.Fatalf("%s succeeded, expected an error:\n%s", subcommand, raw)
	}
	return env.newOutput(raw)
}

func (env *testEnv) apply(args ...string) commandOutput {
	env.t.Helper()
	return env.mustRun("apply", append([]string{"-auto-approve"}, args...)...)
}

func (env *testEnv) applyExpectingError(args ...string) commandOutput {
	env.t.Helper()
	return env.runExpectingError("apply", append([]string{"-auto-approve"}, args...)...)
}

func (env *testEnv) plan(args ...string) commandOutput {
	env.t.Helper()
	return env.mustRun("plan", args...)
}

func (env *testEnv) assertEmptyPlan() commandOutput {
	env.t.Helper()
	return env.plan("-detailed-exitcode")
}

// startApply starts an apply. The returned function sends it a signal, waits for it to exit and returns its output.
func (env *testEnv) startApply(args ...string) (signal func(syscall.Signal) commandOutput) {
	env.t.Helper()
	var output bytes.Buffer
	command := env.workspace.NewCommand(env.t.Context(), "apply", append([]string{"-auto-approve"}, args...)...)
	command.Stdout, command.Stderr = &output, &output
	// Signalling a separate process group also reaches the provider, as Ctrl-C in a terminal does.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	fixture.RequireNoError(env.t, command.Start())
	return func(signal syscall.Signal) commandOutput {
		fixture.RequireNoError(env.t, syscall.Kill(-command.Process.Pid, signal))
		_ = command.Wait()
		return commandOutput{t: env.t, raw: output.String(), normalized: collapseWhitespace(output.String())}
	}
}

// captureTraffic calls action and returns the traffic that the instance received during the call.
func (env *testEnv) captureTraffic(action func()) simulator.Traffic {
	env.DrainTraffic()
	action()
	return env.DrainTraffic()
}

// stateRule is a rule in the state file.
type stateRule struct {
	Tainted    bool
	Attributes map[string]any
}

func (r stateRule) getAttribute(name string) string {
	if r.Attributes[name] == nil {
		return ""
	}
	return fmt.Sprint(r.Attributes[name])
}

type stateFile struct {
	Outputs   map[string]struct{ Value json.RawMessage }
	Resources []struct {
		Mode, Type, Name string
		Instances        []struct {
			Status     string
			IndexKey   any `json:"index_key"`
			Attributes map[string]any
		}
	}
}

func (env *testEnv) readState() stateFile {
	env.t.Helper()
	var state stateFile
	if text, _ := env.workspace.ReadFile("terraform.tfstate"); text != "" {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		fixture.RequireNoError(env.t, decoder.Decode(&state))
	}
	return state
}

// readStateRules returns the rule resources in state, keyed by LABEL or LABEL.INDEX.
func (env *testEnv) readStateRules() map[string]stateRule {
	env.t.Helper()
	rules := map[string]stateRule{}
	for _, resource := range env.readState().Resources {
		for _, instance := range resource.Instances {
			label := resource.Name
			if instance.IndexKey != nil {
				label += fmt.Sprint(".", instance.IndexKey)
			}
			if resource.Mode == "managed" && resource.Type == "servicenow_rate_limit_rule" {
				rules[label] = stateRule{Tainted: instance.Status == "tainted", Attributes: instance.Attributes}
			}
		}
	}
	return rules
}

// assertOutputs compares root module outputs with expected values. namesAndValues alternates between name and JSON
// value.
func (env *testEnv) assertOutputs(namesAndValues ...string) {
	env.t.Helper()
	outputs := env.readState().Outputs
	for pair := range slices.Chunk(namesAndValues, 2) {
		var actual, expected bytes.Buffer
		fixture.RequireNoError(env.t, json.Compact(&expected, []byte(pair[1])))
		if value := outputs[pair[0]].Value; value != nil {
			fixture.RequireNoError(env.t, json.Compact(&actual, value))
		}
		fixture.AssertEqual(env.t, "output "+pair[0], actual.String(), expected.String())
	}
}

func outputBlock(name, expression string) string {
	return fmt.Sprintf("output %q {\n  value = %s\n}\n", name, expression)
}

// getServerRule returns the rule with the given name on the instance. It stops the test unless there is exactly one.
func (env *testEnv) getServerRule(name string) row {
	env.t.Helper()
	rules := env.ListRows(rulesTable, row{"name": name})
	if len(rules) != 1 {
		env.t.Fatalf("the instance has %d rules named %q, expected 1", len(rules), name)
	}
	return rules[0]
}

func (env *testEnv) assertColumns(name string, expected row) {
	env.t.Helper()
	rule := env.getServerRule(name)
	for column, value := range expected {
		fixture.AssertEqual(env.t, "column "+column+" of "+name, rule[column], value)
	}
}

// assertStateMatchesServer checks that state has ruleCount rules, whose IDs equal those of the managed rules on the
// instance.
func (env *testEnv) assertStateMatchesServer(ruleCount int) {
	env.t.Helper()
	var stateIDs, serverIDs []string
	for _, rule := range env.readStateRules() {
		stateIDs = append(stateIDs, rule.getAttribute("id"))
	}
	for _, row := range env.ListManagedRules() {
		serverIDs = append(serverIDs, row.ID())
	}
	if slices.Sort(stateIDs); len(stateIDs) != ruleCount || !slices.Equal(stateIDs, serverIDs) {
		env.t.Errorf("IDs in state = %v, on the instance = %v, expected the same %d", stateIDs, serverIDs, ruleCount)
	}
}

func (env *testEnv) userID(name string) string { return env.FindID(simulator.UsersTable, name) }

func (env *testEnv) roleID(name string) string { return env.FindID(simulator.RolesTable, name) }

func matchID(id string) func(row) bool { return func(r row) bool { return r.ID() == id } }

func matchAllRows(row) bool { return true }
