package e2e

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/workspace"
)

var (
	mirror *workspace.Mirror
	// initializedWorkspace holds the result of one `terraform init`, which every testEnv links to.
	initializedWorkspace *workspace.Workspace
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "servicenow-e2e")
	if err != nil {
		log.Fatal(err)
	}
	code := 1
	if err := setUp(context.Background(), dir); err != nil {
		log.Print(err)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func setUp(ctx context.Context, dir string) error {
	cli, err := toolchain.FindCLI(ctx, toolchain.AllFeaturesVersion)
	if err != nil {
		return err
	}
	fmt.Println("Testing with", cli)
	var flags []string
	buildInfo, _ := debug.ReadBuildInfo()
	if slices.Contains(buildInfo.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	if mirror, err = workspace.BuildMirror(ctx, dir, cli, flags...); err != nil {
		return err
	}
	initializedWorkspace = mirror.NewWorkspace(filepath.Join(dir, "initialized"))
	if err := initializedWorkspace.WriteFile("versions.tf", workspace.RequiredProviders); err != nil {
		return err
	}
	if _, err := initializedWorkspace.Run(ctx, "init"); err != nil {
		return err
	}
	// With no checksum in the lock file, Terraform does not hash the provider binary on every command.
	lock := fmt.Sprintf("provider %q {\n  version = %q\n}\n", mirror.Address, workspace.ProviderVersion)
	return initializedWorkspace.WriteFile(".terraform.lock.hcl", lock)
}

// skipUnlessSupported skips t if the CLI does not have feature, which was introduced in terraformVersion.
func skipUnlessSupported(t *testing.T, feature, terraformVersion string) {
	t.Helper()
	if !mirror.CLI.HasFeaturesOf(terraformVersion) {
		t.Skipf("%s does not support %s", mirror.CLI, feature)
	}
}
