package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// workflow is the parts of the manual's GitHub Actions workflow that a runner needs for its shell steps.
type workflow struct {
	Env  map[string]string
	Jobs map[string]struct {
		Env      map[string]string
		Defaults struct {
			Run struct {
				WorkingDirectory string `yaml:"working-directory"`
			}
		}
		Steps []struct {
			ID, If, Run string
			Env, With   map[string]string
		}
	}
}

// workflowRunner runs a workflow's shell steps in a team's repository, which has the provider only in its own mirror.
type workflowRunner struct {
	*testEnv
	workflow
	clock                    *simulator.Clock
	repository, binDirectory string
}

func newWorkflowRunner(t *testing.T) *workflowRunner {
	t.Helper()
	// The workflow compares the time of the first recording with the real clock.
	clock := simulator.NewClock(time.Now().Add(-6*time.Hour - 10*time.Minute))
	instance := newTestEnvWithOptions(t, simulator.Options{Now: clock.Now, Quirks: purgeByAgeQuirks})
	root, policies := instance.newHistoryExample()
	root.runScript("history/record.sh", 0)
	r := &workflowRunner{
		testEnv:      policies,
		clock:        clock,
		repository:   root.workspace.Dir,
		binDirectory: policies.newBinDirectory(),
	}
	text, err := os.ReadFile(filepath.Join(examplesDirectory, "github-actions", "rate-limits.yml"))
	fixture.RequireNoError(t, err)
	fixture.RequireNoError(t, yaml.Unmarshal(text, &r.workflow))

	issuer := r.StartIdentityProvider(longLivedTokenOptions)
	t.Cleanup(issuer.Close)
	r.Env["SERVICENOW_INSTANCE_URL"], r.Env["SERVICENOW_OIDC_AUDIENCE"] = r.URL, simulator.Audience
	r.setCredentials("TF_CLI_CONFIG_FILE=")
	r.setenv(issuer.JobEnvironment()...)

	fixture.RequireNoError(t, os.Symlink(mirror.PluginDirectory, filepath.Join(r.repository, "providers")))
	return r
}

// runJob runs the job name and returns the last step's output and whether every step passed. It calls onStart with each
// step's shell process.
func (r *workflowRunner) runJob(name string, onStart func(*os.Process)) (output commandOutput, passed bool) {
	r.t.Helper()
	job, home := r.Jobs[name], r.t.TempDir()
	directory := filepath.Join(r.repository, job.Defaults.Run.WorkingDirectory)
	for _, artifact := range []string{".terraform", ".terraform.lock.hcl",
		"review.jsonl"} { // a job starts from a fresh checkout
		fixture.RequireNoError(r.t, os.RemoveAll(filepath.Join(directory, artifact)))
	}
	passed = true
	planOutcome := "skipped"
	for _, step := range job.Steps {
		if step.Run == "" || (!passed && step.If == "") {
			continue
		}
		// The second command keeps bash from replacing itself with a lone one, which it would not do for a file.
		shell := exec.CommandContext(r.t.Context(), "bash", "-e", "-c", step.Run+"\nexit")
		shell.Dir, shell.Env = directory, append(
			slices.Clone(r.workspace.Env),
			"HOME="+home,
			"RUNNER_TEMP="+home,
			"PATH="+r.binDirectory+":"+os.Getenv("PATH"),
		)
		contexts := strings.NewReplacer(
			"${{ github.event.pull_request.number }}", "7",
			"${{ github.repository }}", "acme/limits",
			"${{ steps.plan.outcome }}", planOutcome)
		for _, env := range []map[string]string{r.Env, job.Env, step.Env} {
			for name, value := range env {
				shell.Env = append(shell.Env, name+"="+contexts.Replace(value))
			}
		}
		var log bytes.Buffer
		shell.Stdout, shell.Stderr = &log, &log
		fixture.RequireNoError(r.t, shell.Start())
		onStart(shell.Process)
		passed = shell.Wait() == nil && passed
		if step.ID == "plan" {
			planOutcome = map[bool]string{true: "success", false: "failure"}[passed]
		}
		output = r.newOutput(log.String())
	}
	return output, passed
}

func (r *workflowRunner) assertJob(name string, expectedPassed bool) commandOutput {
	r.t.Helper()
	output, passed := r.runJob(name, func(*os.Process) {})
	if passed != expectedPassed {
		r.t.Fatalf("the job %s passed: %t\n%s", name, passed, output.raw)
	}
	return output
}

// workflowComment is a pull request comment, as testdata/gh stores it.
type workflowComment struct{ Body string }

// otherComments precede the workflow's own comment, which must not replace any of them.
const otherComments = `[
	{"id": 1, "user": {"login": "ann"}, "body": "<!-- rate-limits --> quoted by a person"},
	{"id": 2, "user": {"login": "github-actions[bot]"}, "body": "posted by another workflow"},
	{"id": 3, "user": null, "body": "posted by a deleted account"}]`

// installFakeGitHubCLI builds testdata/gh into the runner's PATH.
func (r *workflowRunner) installFakeGitHubCLI() {
	r.t.Helper()
	build := exec.CommandContext(r.t.Context(), "go", "build", "-o", r.binDirectory, "./testdata/gh")
	if output, err := build.CombinedOutput(); err != nil {
		r.t.Fatalf("building testdata/gh: %v\n%s", err, output)
	}
	r.writeFile("comments.json", otherComments)
	r.setenv("GH_COMMENTS_FILE=comments.json")
}

// runPlanJob runs the plan job and returns its comment. It checks that the job has exactly one, and has left the others
// unchanged.
func (r *workflowRunner) runPlanJob(expectedPassed bool) commandOutput {
	r.t.Helper()
	output := r.assertJob("plan", expectedPassed)
	text, err := r.workspace.ReadFile("comments.json")
	fixture.RequireNoError(r.t, err)
	var comments []workflowComment
	fixture.RequireNoError(r.t, json.Unmarshal([]byte(text), &comments))
	if len(comments) != 4 || !strings.Contains(comments[0].Body, "person") ||
		!strings.Contains(comments[1].Body, "another") {
		r.t.Fatalf("comments = %q, expected otherComments and one more:\n%s", comments, output.raw)
	}
	return r.newOutput(comments[3].Body)
}

func TestWorkflow_ReductionOnTwoInstances_PostsBothVerdicts(t *testing.T) {
	r := newWorkflowRunner(t)
	r.installFakeGitHubCLI()
	staging, err := simulator.Start(simulator.Options{Now: r.clock.Now})
	fixture.RequireNoError(t, err)
	t.Cleanup(staging.Close)
	writePolicies := func(limit string) {
		r.writeConfig(
			fmt.Sprintf(
				"provider \"servicenow\" {\nalias = \"staging\"\ninstance_url = %q\nusername = %q\npassword = %q\n}",
				strings.Replace(
					staging.URL,
					"127.0.0.1",
					"localhost",
					1,
				),
				simulator.ServiceAccount,
				simulator.Password,
			),
			policyBlock("production", "all_users = "+limit),
			policyBlock("staging", "provider = servicenow.staging", "all_users = "+limit),
		)
	}
	writePolicies("5000")
	fixture.AssertEqual(t, "the ref that apply checks out", r.Jobs["apply"].Steps[0].With["ref"], "main")
	r.assertJob("apply", true)
	r.assertLimits(incidentEndpoint, "all=5000")
	r.runPlanJob(true).assertContains("No rate limit change was reviewed", "No changes").assertNotContains("failed")

	// Only the history has production's peak.
	r.clock.Advance(time.Hour)
	r.SimulateRequests("itil", "incident", 4500)
	staging.SimulateRequests("itil", "incident", 30)
	r.clock.Advance(time.Hour)
	r.assertJob("record", true)
	for _, count := range r.ListRows(simulator.CountsTable, nil) {
		r.DeleteRow(simulator.CountsTable, count.ID())
	}
	writePolicies("300")
	r.runPlanJob(false).assertContains(
		"The plan failed.", "### ❌ Check failed: 2 rate limits would be changed, 1 caller would be throttled",
		"Instance `127.0.0.1` ❌ Check failed", "Instance `localhost` ✅ Check passed",
		"| `itil` | `"+incidentEndpoint+"` | 5,000 → 300 | 4,500 |",
		"<details>", "itil "+incidentEndpoint+" 4500", "</details>",
	).assertNotContains("diagnostic_summary")
}

func TestWorkflow_FailureBeforeReview_ReplacesComment(t *testing.T) {
	const failure = "The plan failed before any rate limit change was reviewed"
	r := newWorkflowRunner(t)
	r.installFakeGitHubCLI()

	// Both the review and the plan exceed the size of a comment.
	r.writeConfig(policyBlock("p", r.manyUsersArg(1000, 5)))
	r.runPlanJob(true).assertContains("1,000 rate limits changed", "this comment omits", "Plan: 1 to add", "</details>")

	// A state without the history must not be treated as an empty history.
	r.writeFile("../traffic/terraform.tfstate", `{"version": 4, "serial": 1, "lineage": "other", "outputs": {}}`)
	r.runPlanJob(false).assertContains(failure, "Unsupported attribute")

	r.writeConfig("}")
	r.runPlanJob(false).assertContains(failure, "The plan did not start")
}

func TestWorkflow_MirrorNotExecutable_Applies(t *testing.T) {
	r := newWorkflowRunner(t)
	providers := filepath.Join(r.repository, "providers")
	fixture.RequireNoError(t, os.Remove(providers))
	fixture.RequireNoError(t, os.CopyFS(providers, os.DirFS(mirror.PluginDirectory)))
	binaries, _ := filepath.Glob(filepath.Join(providers, mirror.Address, "*", "*", "*"))
	fixture.RequireNoError(t, os.Chmod(binaries[0], 0o644))
	r.writeConfig(policyBlock("p", "all_users = 100"))
	r.assertJob("apply", true)
	r.assertLimits(incidentEndpoint, "all=100")
}

func TestWorkflow_Schedule_RecordsAndChecksHistoryAge(t *testing.T) {
	r := newWorkflowRunner(t)
	r.assertJob("check-history", false).assertContains("over 6 hours ago")
	r.clock.Advance(time.Hour)
	r.assertJob("record", true)
	r.assertJob("check-history", true)

	// Without the resource block the job may fail, but must not destroy the history.
	r.writeFile("../traffic/main.tf", "")
	r.runJob("record", func(*os.Process) {})
	state, err := r.workspace.ReadFile("../traffic/terraform.tfstate")
	fixture.RequireNoError(t, err)
	r.newOutput(state).assertContains("servicenow-history/")

	r.writeFile("../traffic/terraform.tfstate", "")
	r.assertJob("check-history", false)
}

func TestWorkflow_Canceled_StopsTerraformAndReleasesLock(t *testing.T) {
	for _, method := range []string{http.MethodGet, http.MethodPatch} {
		t.Run("while a "+method+" waits", func(t *testing.T) {
			r := newWorkflowRunner(t)
			r.writeConfig(policyBlock("p", "all_users = 100"))
			r.assertJob("apply", true)

			// A runner signals the step's own shell, and no other process.
			var shell atomic.Pointer[os.Process]
			r.InjectFault(method, rulesTable, 1, func(x *simulator.Exchange) {
				simulator.RespondRateLimited("rule", "3000")(x)
				_ = shell.Load().Signal(os.Interrupt)
			})
			r.writeConfig(policyBlock("p", "all_users = 200"))
			output, passed := r.runJob("apply", shell.Store)
			output.assertContains("Interrupt received")
			fixture.AssertEqual(t, "the cancelled job passed", passed, false)
			_, err := r.workspace.ReadFile(".terraform.tfstate.lock.info")
			fixture.AssertEqual(t, "the lock file is deleted", errors.Is(err, fs.ErrNotExist), true)

			r.assertJob("apply", true)
			r.assertLimits(incidentEndpoint, "all=200")
		})
	}
}
