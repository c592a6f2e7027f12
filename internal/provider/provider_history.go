package provider

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

// historyLoader returns the provider's history, or nil if none is configured.
type historyLoader func() (*history.Archive, error)

// newHistoryLoader returns a historyLoader that opens encoded on its first call. A plan that reads no traffic never
// calls it, so a large or corrupt history neither slows nor fails that plan.
func newHistoryLoader(encoded string, isUnknown bool, guard hostGuard) historyLoader {
	return sync.OnceValues(func() (*history.Archive, error) {
		if isUnknown {
			return nil, fmt.Errorf("the history cannot be used yet: %w", errUnknownConfig)
		}
		if history.Trim(encoded) == "" {
			return nil, nil
		}
		return openHistory(encoded, guard)
	})
}

// openHistory opens encoded. It returns a *hostMismatchError if guard rejects the history's host.
func openHistory(encoded string, guard hostGuard) (*history.Archive, error) {
	archive, err := history.Open(encoded)
	if err != nil {
		return nil, err
	}
	if err := guard.checkRecordedHost(historySubject, archive.Instance()); err != nil {
		return nil, err
	}
	return archive, nil
}

// decodePeaks returns the history with the peak demand on endpoints, or nil if none is configured.
func (load historyLoader) decodePeaks(endpoints ...string) (*usage.History, error) {
	archive, err := load()
	if archive == nil {
		return nil, err
	}
	return archive.DecodePeaks(endpoints...)
}

// getMetadata returns the history without its demand, or nil if there is none or it is unusable. The gate and the data
// sources report the error when they load the demand.
func (load historyLoader) getMetadata() *usage.History {
	metadata, _ := load.decodePeaks()
	return metadata
}

// listHistoricalDemand returns the history's demand that matches filter and endpoint, or nil if there is no history.
// An empty endpoint matches all endpoints.
func listHistoricalDemand(
	ctx context.Context, c *connection, filter traffic.Filter, endpoint string, diags *diag.Diagnostics,
) ([]usage.HistoricalDemand, error) {
	archive, err := c.history()
	if archive == nil {
		return nil, err
	}
	endpoints := []string{endpoint}
	if endpoint == "" {
		endpoints = archive.Endpoints()
	}
	decoded, err := archive.Decode(endpoints...)
	if err != nil {
		return nil, err
	}
	warnCompactedRange(decoded.Demand, filter, diags)
	return c.traffic.ResolveHistoricalDemand(ctx, decoded, filter)
}

// warnCompactedRange warns if filter.Until is within the compacted days of a matching user. Compaction preserves the
// peak since any day, but not the peak until one.
func warnCompactedRange(demand usage.Demand, filter traffic.Filter, diags *diag.Diagnostics) {
	if filter.Until.IsZero() {
		return
	}
	var users []ratelimit.Principal
	for _, user := range demand.All() {
		if user.IsCompacted(usage.DateOf(filter.Until)) && (filter.UserIDs == nil || filter.UserIDs[user.User.ID]) {
			users = append(users, user.User)
		}
	}
	if len(users) > 0 {
		slices.SortFunc(users, ratelimit.ComparePrincipals)
		diags.AddWarning("The history is compacted before until", "For these users, it retains a day only if no later "+
			"day has as high a peak. Their results before until may be too low or missing:\n\n"+
			review.FormatUsers(slices.Compact(users)))
	}
}

func getHistoryErrorHint(err error) string {
	switch {
	case errs.Is[*history.CorruptError](err):
		return "Pass the data of servicenow_rate_limit_history unchanged. If its own state is corrupt, " +
			"restore an earlier version of that."
	case errs.Is[*history.NewerFormatError](err):
		return "Upgrade the provider here to the release that records the history."
	case errs.Is[*history.TooLargeError](err):
		return "Decrease retention_days on servicenow_rate_limit_history, and apply that once with -refresh=false."
	}
	return ""
}

// isKnownExceptHistory reports whether every argument in config other than history is known. An unknown history fails
// only the operations that read it.
func isKnownExceptHistory(config tftypes.Value) bool {
	var settings map[string]tftypes.Value
	if err := config.As(&settings); err != nil {
		return false
	}
	for name, value := range settings {
		if name != "history" && !value.IsFullyKnown() {
			return false
		}
	}
	return true
}
