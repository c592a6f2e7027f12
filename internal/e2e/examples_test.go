package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

const examplesDirectory = "../../examples"

func (env *testEnv) copyExample(name string) *testEnv {
	env.t.Helper()
	fixture.RequireNoError(env.t, env.workspace.CopyModule(filepath.Join(examplesDirectory, name)))
	return env
}

func TestExamples_Validate_HasNoWarnings(t *testing.T) {
	skipUnlessSupported(t, "actions and list resources", toolchain.AllFeaturesVersion)
	directories := map[string]bool{}
	fixture.RequireNoError(
		t,
		fs.WalkDir(os.DirFS(examplesDirectory), ".", func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".tf") || strings.HasSuffix(path, ".hcl") {
				directories[filepath.Dir(path)] = true
			}
			return err
		}),
	)
	if len(directories) == 0 {
		t.Fatal("no examples were found")
	}
	for directory := range directories {
		t.Run(directory, func(t *testing.T) {
			env := newTestEnv(t)
			if directory == "environments/with-history" { // this test file overrides a data source of these modules
				env.copyExample("environments").copyExample("history/policies")
			}
			env.copyExample(directory)
			if directory == "provider" { // this example declares required_providers itself
				env.writeFile("versions.tf", "")
			}
			env.writeFile("history.txt", "") // the guides export this file before they plan
			env.mustRun("validate", "-query").assertNotContains("Warning")
		})
	}
}

func TestExamples_Format_IsCanonical(t *testing.T) {
	skipUnlessSupported(t, "provider functions", toolchain.FunctionsVersion)
	directory, err := filepath.Abs(examplesDirectory)
	fixture.RequireNoError(t, err)
	newTestEnv(t).mustRun("fmt", "-check", "-diff", "-recursive", directory)
}

func TestExampleMonitoring_HighUsageOrViolations_FailsPlan(t *testing.T) {
	env := newTestEnv(t).copyExample("monitoring")
	id, now := env.AddRule(row{"name": "a"}), time.Now()
	env.AddCount(id, env.userID("itil"), now, 80)
	env.AddViolation(id, env.userID("itil"), now.Add(-2*time.Hour))
	env.plan()

	env.AddCount(id, env.userID("itil"), now, 1)
	env.runExpectingError("plan").assertContains("a: itil used 81 of 100").assertNotContains("were rejected")
	env.AddViolation(id, env.userID("itil"), now)
	env.runExpectingError("plan").assertContains(`Requests were rejected in the last hour: {"itil":1}`)
}

func TestExampleShield_ApplyAndDestroy_AreNotThrottled(t *testing.T) {
	env := newFrozenClockEnv(t).copyExample("shield")
	env.setenv("SERVICENOW_MAX_WAIT=1m")
	env.writeFile("busy.tf", policyBlock("busy", env.manyUsersArg(30, 5)))
	traffic := env.captureTraffic(func() {
		env.apply()
		env.mustRun("destroy", "-auto-approve")
	})
	fixture.AssertEqual(t, "violations", traffic.ViolationCount, 0)
}
