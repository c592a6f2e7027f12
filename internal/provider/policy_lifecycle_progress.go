package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
)

// progressLineCount is the approximate number of progress lines that one apply logs.
const progressLineCount = 20

// logProgress logs progress at warning level, as waits are, since Terraform itself shows only "Still creating...".
func logProgress(ctx context.Context, subject string, progress policy.Progress) {
	completed := progress.Completed()
	if completed == progress.Total || completed%max(progress.Total/progressLineCount, 1) == 0 {
		tflog.Warn(
			ctx,
			fmt.Sprintf("Wrote %d of %d rules", completed, progress.Total),
			map[string]any{"policy": subject},
		)
	}
}
