// Package toolchain finds or fetches the programs that the tests, the demo and CI run.
package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hc-install/product"
	"github.com/hashicorp/hc-install/releases"
)

// The minimum Terraform versions for the provider's features.
const (
	// MinVersion is the oldest version that the provider supports.
	MinVersion = "1.5.0"
	// FunctionsVersion is the first version with provider functions.
	FunctionsVersion = "1.8.0"
	// AllFeaturesVersion is the first version with actions and queries, the newest features that the provider uses.
	AllFeaturesVersion = "1.14.0"

	defaultTerraformVersion = "1.15.5"
)

// pinnedVersions holds the version of each tool that [FindTool] returns.
var pinnedVersions = map[string]string{
	"actionlint": "1.7.12", "golangci-lint": "2.16.0", "goreleaser": "2.11.2", "opa": "1.24.2",
}

// goPackages holds the main package of each tool that is built from source. golangci-lint rejects a module that
// requires a newer Go than it was built with. The tests need OPA, also where micromamba is not installed.
var goPackages = map[string]string{
	"golangci-lint": "github.com/golangci/golangci-lint/v2/cmd/golangci-lint",
	"opa":           "github.com/open-policy-agent/opa",
}

// CLI is a Terraform or OpenTofu executable.
type CLI struct {
	Path     string
	Version  *version.Version
	OpenTofu bool
}

func (c CLI) String() string {
	if c.OpenTofu {
		return "OpenTofu " + c.Version.String()
	}
	return "Terraform " + c.Version.String()
}

// HasFeaturesOf reports whether c has the features of terraformVersion. OpenTofu is versioned independently, and has
// Terraform's features only up to [FunctionsVersion].
func (c CLI) HasFeaturesOf(terraformVersion string) bool {
	requiredVersion := version.Must(version.NewVersion(terraformVersion))
	if c.OpenTofu && requiredVersion.GreaterThan(version.Must(version.NewVersion(FunctionsVersion))) {
		return false
	}
	return c.Version.Core().GreaterThanOrEqual(requiredVersion)
}

// FindCLI returns the first of: the executable in TF_ACC_TERRAFORM_PATH, one on PATH with the features of
// requiredVersion, and a fetched one. If the fetch fails, it falls back to any supported version on PATH.
func FindCLI(ctx context.Context, requiredVersion string) (CLI, error) {
	if path := os.Getenv("TF_ACC_TERRAFORM_PATH"); path != "" {
		return inspectCLI(ctx, path)
	}
	var fallbacks []CLI
	for _, name := range []string{"terraform", "tofu"} {
		if cli, err := inspectCLI(ctx, name); err == nil && cli.HasFeaturesOf(requiredVersion) {
			return cli, nil
		} else if err == nil && cli.HasFeaturesOf(MinVersion) {
			fallbacks = append(fallbacks, cli)
		}
	}
	path, err := FetchTool(ctx, "terraform", defaultTerraformVersion)
	if err == nil {
		return inspectCLI(ctx, path)
	}
	if len(fallbacks) == 0 {
		return CLI{}, err
	}
	fmt.Fprintf(os.Stderr, "%v\nUsing %s, which does not support every feature.\n", err, fallbacks[0])
	return fallbacks[0], nil
}

func inspectCLI(ctx context.Context, name string) (CLI, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return CLI{}, err
	}
	command := exec.CommandContext(ctx, path, "version", "-json")
	command.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1")
	output, err := command.Output()
	if err != nil {
		return CLI{}, fmt.Errorf("running %s version: %w", path, err)
	}
	var versionOutput struct {
		Version *version.Version `json:"terraform_version"`
	}
	if err := json.Unmarshal(output, &versionOutput); err != nil || versionOutput.Version == nil {
		return CLI{}, fmt.Errorf("%s did not report a version", path)
	}
	return CLI{Path: path, Version: versionOutput.Version, OpenTofu: strings.Contains(filepath.Base(path), "tofu")}, nil
}

// FetchTool returns the cached path of version release of the tool name, installing it on a cache miss. It builds
// the tools in goPackages. For the others it uses conda-forge if micromamba is on PATH, and otherwise can download only
// Terraform, from HashiCorp.
func FetchTool(ctx context.Context, name, release string) (string, error) {
	cacheDirectory, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	executableName := strings.Replace(name, "opentofu", "tofu", 1)
	path := filepath.Join(cacheDirectory, "terraform-provider-servicenow", name+"-"+release, executableName)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	// The executable is installed with an atomic rename, so that concurrent fetches are safe.
	tempDirectory, err := os.MkdirTemp(filepath.Dir(path), "fetch")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(tempDirectory) //nolint:errcheck // a leftover temporary directory is harmless

	fmt.Fprintf(os.Stderr, "Fetching %s %s\n", name, release)
	installedPath := filepath.Join(tempDirectory, "env", "bin", executableName)
	if goPackage, isBuilt := goPackages[name]; isBuilt {
		command := exec.CommandContext(ctx, "go", "install", goPackage+"@v"+release)
		command.Env, command.Stderr = append(os.Environ(), "GOBIN="+filepath.Dir(installedPath)), os.Stderr
		err = command.Run()
	} else if _, err = exec.LookPath("micromamba"); err == nil {
		command := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--no-deps",
			"--prefix", filepath.Join(tempDirectory, "env"), "--channel", "conda-forge", name+"="+release)
		command.Stderr = os.Stderr
		err = command.Run()
	} else if name == "terraform" {
		source := releases.ExactVersion{
			Product:    product.Terraform,
			Version:    version.Must(version.NewVersion(release)),
			InstallDir: tempDirectory,
		}
		installedPath, err = source.Install(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("fetching %s %s: %w", name, release, err)
	}
	return path, os.Rename(installedPath, path)
}

// FindTool returns the path of the pinned version of the tool name: the one on PATH if its version matches, or else a
// fetched one.
func FindTool(ctx context.Context, name string) (string, error) {
	release, ok := pinnedVersions[name]
	if !ok {
		return "", fmt.Errorf("no version of %s is pinned", name)
	}
	versionArgument := "--version"
	if name == "opa" {
		versionArgument = "version"
	}
	output, err := exec.CommandContext(ctx, name, versionArgument).Output()
	if err == nil && strings.Contains(string(output), release) {
		return exec.LookPath(name)
	}
	return FetchTool(ctx, name, release)
}
