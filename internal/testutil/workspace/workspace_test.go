package workspace

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
)

func TestNew_InheritedEnvironment_OmitsInstanceAndProxyVariables(t *testing.T) {
	filteredNames := []string{"SERVICENOW_INSTANCE_URL", "TF_CLI_CONFIG_FILE", "https_proxy"}
	for _, name := range append(filteredNames, "UNRELATED") {
		t.Setenv(name, "inherited")
	}
	env := New(toolchain.CLI{}, t.TempDir(), "SERVICENOW_USERNAME=explicit").Env
	for _, name := range filteredNames {
		if slices.Contains(env, name+"=inherited") {
			t.Errorf("Env contains %s, expected it to be omitted", name)
		}
	}
	for _, entry := range []string{"UNRELATED=inherited", "SERVICENOW_USERNAME=explicit"} {
		if !slices.Contains(env, entry) {
			t.Errorf("Env does not contain %s", entry)
		}
	}
}

func TestCopyModule_StateAndHiddenFiles_AreSkipped(t *testing.T) {
	source, destination := New(toolchain.CLI{}, t.TempDir()), New(toolchain.CLI{}, t.TempDir())
	err := errors.Join(
		source.WriteFile("main.tf", "kept"),
		source.WriteFile("terraform.tfstate.backup", ""),
		source.WriteFile(".terraform.lock.hcl", ""),
		destination.CopyModule(source.Dir),
	)
	if err != nil {
		t.Fatal(err)
	}
	files, _ := os.ReadDir(destination.Dir)
	if content, _ := destination.ReadFile("main.tf"); content != "kept" || len(files) != 1 {
		t.Errorf(`CopyModule() copied %v with main.tf = %q, expected only main.tf = "kept"`, files, content)
	}
}
