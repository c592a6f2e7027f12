package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// logEvent logs event. Delays are logged at WARN, so that TF_LOG_PROVIDER=WARN shows each when it starts.
func logEvent(ctx context.Context, event throttle.Event) {
	fields := map[string]any{
		"request":   event.Method + " " + event.Route,
		"attempt":   event.Attempt,
		"table":     event.Label,
		"retries":   event.Totals.Retries,
		"throttled": event.Totals.Throttled.Round(time.Millisecond).String(),
		"in_flight": event.Totals.InFlight,
	}
	wait := event.Wait.Round(10 * time.Millisecond)
	switch event.Kind {
	case throttle.AttemptStarted:
		tflog.Trace(ctx, "Sending request", fields)
	case throttle.AttemptFinished:
		fields["status"] = event.Status
		tflog.Debug(ctx, "Request ended", fields)
	case throttle.PauseStarted:
		tflog.Warn(ctx, fmt.Sprintf("Waiting %s: %v", wait, event.Cause), fields)
	case throttle.BackoffStarted:
		tflog.Warn(ctx, fmt.Sprintf("Retrying in %s: %v", wait, event.Cause), fields)
	}
}

func logViolationFallback(ctx context.Context, cause error) {
	tflog.Warn(ctx, fmt.Sprintf("Reading every violation, which can be slow, because %v", cause))
}
