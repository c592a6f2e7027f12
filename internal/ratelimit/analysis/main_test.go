package analysis

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestMain(m *testing.M) { rulegen.RunSeeded(m) }
