// Package workspace runs a real Terraform CLI on the built provider, for the tests, the demo and
// the benchmark. It installs from a local mirror and never reaches a registry.
package workspace

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

const (
	modulePath = "github.com/nowlimits/terraform-provider-servicenow"

	// ProviderVersion is the version under which [BuildMirror] installs the provider.
	ProviderVersion = "0.1.0"

	// RequiredProviders is the terraform block that declares the provider's source address.
	RequiredProviders = `terraform {
  required_providers {
    servicenow = { source = "nowlimits/servicenow" }
  }
}
`
)

// Mirror is a filesystem mirror that contains the built provider, and a CLI configured to install from it.
type Mirror struct {
	CLI toolchain.CLI
	// Address is the provider's fully qualified source address for CLI.
	Address string
	// PluginDirectory is the root directory of the mirror.
	PluginDirectory string
	// BinaryPath is the built provider, for running its subcommands.
	BinaryPath string

	cliConfigPath string
}

// BuildMirror builds the provider into a mirror under dir, passing buildFlags to go build.
func BuildMirror(ctx context.Context, dir string, cli toolchain.CLI, buildFlags ...string) (*Mirror, error) {
	host := "registry.terraform.io"
	if cli.OpenTofu {
		host = "registry.opentofu.org"
	}
	pluginDirectory := filepath.Join(dir, "plugins")
	m := &Mirror{CLI: cli, Address: host + "/nowlimits/servicenow", PluginDirectory: pluginDirectory,
		cliConfigPath: filepath.Join(dir, "terraformrc")}
	m.BinaryPath = filepath.Join(
		pluginDirectory,
		m.Address,
		ProviderVersion,
		runtime.GOOS+"_"+runtime.GOARCH,
		"terraform-provider-servicenow_v"+ProviderVersion,
	)
	// Terraform hashes the binary on every run, so it is stripped as a release is.
	build := exec.CommandContext(
		ctx,
		"go",
		slices.Concat([]string{"build", "-ldflags=-s -w", "-o", m.BinaryPath}, buildFlags, []string{modulePath})...)
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the provider: %w\n%s", err, output)
	}
	return m, os.WriteFile(
		m.cliConfigPath,
		fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", pluginDirectory),
		0o600,
	)
}

// Workspace is a root module directory, with the CLI and environment for its commands.
type Workspace struct {
	CLI toolchain.CLI
	Dir string
	Env []string
}

// NewWorkspace returns a workspace in dir that installs the provider from m, with env added to its environment.
func (m *Mirror) NewWorkspace(dir string, env ...string) *Workspace {
	return New(m.CLI, dir, append([]string{"TF_CLI_CONFIG_FILE=" + m.cliConfigPath}, env...)...)
}

// New returns a workspace in dir with env added to its environment. SERVICENOW_*, TF_* and *_PROXY variables are not
// inherited, so that commands cannot reach a live instance.
func New(cli toolchain.CLI, dir string, env ...string) *Workspace {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "SERVICENOW_") || strings.HasPrefix(name, "TF_") ||
			strings.HasSuffix(name, "_PROXY")
	})
	return &Workspace{
		CLI: cli,
		Dir: dir,
		Env: slices.Concat(inherited, []string{"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0"}, env),
	}
}

// WriteFile writes content to the file name in w.Dir, creating w.Dir if necessary.
func (w *Workspace) WriteFile(name, content string) error {
	if err := os.MkdirAll(w.Dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(w.Dir, name), []byte(content), 0o600)
}

// ReadFile returns the content of the file name in w.Dir.
func (w *Workspace) ReadFile(name string) (string, error) {
	content, err := os.ReadFile(filepath.Join(w.Dir, name))
	return string(content), err
}

// CopyModule copies the files in the directory source to w.Dir, skipping subdirectories, hidden files and state files.
func (w *Workspace) CopyModule(source string) error {
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || strings.Contains(entry.Name(), ".tfstate") {
			continue
		}
		content, err := os.ReadFile(filepath.Join(source, entry.Name()))
		if err == nil {
			err = w.WriteFile(entry.Name(), string(content))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// NewCommand returns an unstarted command that runs subcommand with -no-color and args.
func (w *Workspace) NewCommand(ctx context.Context, subcommand string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, w.CLI.Path, append([]string{subcommand, "-no-color"}, args...)...)
	command.Dir, command.Env = w.Dir, slices.Clone(w.Env)
	return command
}

// Run runs subcommand with args and returns its combined stdout and stderr, which any error also includes.
func (w *Workspace) Run(ctx context.Context, subcommand string, args ...string) (string, error) {
	output, err := w.NewCommand(ctx, subcommand, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", w.CLI, subcommand, err, output)
	}
	return string(output), err
}
