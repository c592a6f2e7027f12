package policy

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/history"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

const (
	// erasedRetention equals the instance's retention of violations.
	erasedRetention = usage.ViolationRetention
	// maxErasedPairs of user and endpoint take a few hundred kilobytes of state.
	maxErasedPairs = 10_000
)

// ErasedDemand is the demand that a policy's own writes erased from the instance, encoded as a history. Only a
// reduction decodes it, and only an apply rewrites it.
type ErasedDemand string

// decode returns the demand that has not expired at now.
func (e ErasedDemand) decode(now time.Time) (usage.Demand, error) {
	if e == "" {
		return usage.Demand{}, nil
	}
	decoded, err := history.Decode(string(e))
	if err != nil {
		// The error is not wrapped, because the hints for the provider's history do not apply.
		return nil, fmt.Errorf(
			"decoding the demand that this policy's earlier writes erased, from its private state: %s",
			err.Error(),
		)
	}
	return decoded.Demand.Since(now.Add(-erasedRetention)), nil
}

// merge returns e with added merged in, without the demand that has expired at now or exceeds maxErasedPairs.
// On error it returns e unchanged.
func (e ErasedDemand) merge(added usage.Demand, now time.Time) (ErasedDemand, error) {
	demand, err := e.decode(now)
	if err != nil {
		return e, err
	}
	demand.Merge(added)
	if len(demand) == 0 {
		return "", nil
	}
	text, err := history.Encode(&usage.History{RecordedAt: now, Demand: demand.KeepHighestPeaks(maxErasedPairs)})
	if err != nil {
		return e, err
	}
	return ErasedDemand(text), nil
}

// snapshotDemand merges the demand that change is about to erase into erased. A failure is only a warning.
func (m *Manager) snapshotDemand(
	ctx context.Context, change reconcile.PolicyChange, erased *ErasedDemand,
) []review.Finding {
	demand, readErr := m.Traffic.SnapshotAffectedDemand(ctx, change)
	var mergeErr error
	*erased, mergeErr = erased.merge(demand, m.Traffic.Now())
	if readErr == nil && mergeErr == nil {
		return nil
	}
	return []review.Finding{
		{
			Summary: "Unable to save the traffic that this apply erases",
			Cause:   cmp.Or(readErr, mergeErr),
			Detail: "Changing a limit clears this hour's counts, and deleting a rule loses all of its counts. The " +
				"apply continued, but the gate may evaluate a later reduction without that traffic.",
		},
	}
}
