package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const historyConfig = `resource "servicenow_rate_limit_history" "all" {
  %s
}

output "history" {
  value     = servicenow_rate_limit_history.all.data
  sensitive = true
}

output "days" {
  value = servicenow_rate_limit_history.all.days_observed
}
`

// newTestEnvWithClock returns an environment with a manual clock that is set to startTime.
func newTestEnvWithClock(t *testing.T, quirks simulator.Quirks) (*testEnv, *simulator.Clock) {
	t.Helper()
	clock := simulator.NewClock(startTime)
	return newTestEnvWithOptions(t, simulator.Options{Now: clock.Now, Quirks: quirks}), clock
}

// newSiblingModule returns another root module on the same instance.
func (env *testEnv) newSiblingModule() *testEnv {
	env.t.Helper()
	ws := *env.workspace
	ws.Dir, ws.Env = env.t.TempDir(), slices.Clone(ws.Env)
	other := &testEnv{Instance: env.Instance, t: env.t, workspace: &ws}
	other.linkInitializedProvider()
	return other
}

// newRecorder applies and returns a root module with a history resource, and configures env's provider to
// read its data from remote state.
func (env *testEnv) newRecorder() *testEnv {
	env.t.Helper()
	recorder := env.newSiblingModule().writeConfig(fmt.Sprintf(historyConfig, ""))
	recorder.apply()
	env.writeFile("provider.tf", fmt.Sprintf(`data "terraform_remote_state" "traffic" {
  backend = "local"
  config  = { path = %q }
}

provider "servicenow" {
  history = data.terraform_remote_state.traffic.outputs.history
}`, filepath.Join(recorder.workspace.Dir, "terraform.tfstate")))
	return recorder
}

func (env *testEnv) readHistoryOutput() string {
	env.t.Helper()
	var text string
	fixture.RequireNoError(env.t, json.Unmarshal(env.readState().Outputs["history"].Value, &text))
	return text
}

// setHistory sets the provider's history argument to text.
func (env *testEnv) setHistory(text string) {
	env.writeFile("history.txt", text)
	env.writeFile("provider.tf", `provider "servicenow" { history = file("history.txt") }`)
}

// findAcceptance returns the accept_throttling argument that a failed plan suggests.
func (o commandOutput) findAcceptance() string {
	return regexp.MustCompile(`accept_throttling = .*`).FindString(o.raw)
}
