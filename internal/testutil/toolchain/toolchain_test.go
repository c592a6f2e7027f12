package toolchain

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-version"
)

func TestHasFeaturesOf_Versions_TreatsOpenTofuSeparately(t *testing.T) {
	for name, testCase := range map[string]struct {
		installed, required  string
		isOpenTofu, expected bool
	}{
		"minimum version":         {installed: "1.5.7", required: MinVersion, expected: true},
		"too old":                 {installed: "1.5.7", required: FunctionsVersion},
		"prerelease":              {installed: "1.14.0-rc1", required: AllFeaturesVersion, expected: true},
		"OpenTofu has functions":  {installed: "1.11.5", required: FunctionsVersion, isOpenTofu: true, expected: true},
		"OpenTofu has no actions": {installed: "1.15.0", required: AllFeaturesVersion, isOpenTofu: true},
	} {
		t.Run(name, func(t *testing.T) {
			cli := CLI{Version: version.Must(version.NewVersion(testCase.installed)), OpenTofu: testCase.isOpenTofu}
			if actual := cli.HasFeaturesOf(testCase.required); actual != testCase.expected {
				t.Errorf("%s: HasFeaturesOf(%q) = %t, expected %t", cli, testCase.required, actual, testCase.expected)
			}
		})
	}
}

func TestFindCLI_ConfiguredPathMissing_ReturnsError(t *testing.T) {
	t.Setenv("TF_ACC_TERRAFORM_PATH", filepath.Join(t.TempDir(), "terraform"))
	if cli, err := FindCLI(t.Context(), MinVersion); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("FindCLI() = %q, %v, expected os.ErrNotExist", cli.Path, err)
	}
}
