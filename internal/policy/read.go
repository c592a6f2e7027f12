package policy

import (
	"cmp"
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// Read returns state with its drift, its effective limits and its private state refreshed from the instance.
func (m *Manager) Read(ctx context.Context, state State) (State, []review.Finding, error) {
	applied := state.resolve(ctx, m.resolveAppliedKeys, state.Private)
	actual, err := m.Store.SelectRules(ctx, selectRules(state.Endpoints, state.Private, applied.Policy))
	if err != nil {
		return state, nil, err
	}
	private := applied.private
	private.PartialApply = state.Private.prunePartialApply(actual)
	private.UnmanagedNames = collectUnmanagedNames(applied.Unmanaged, state.Private.UnmanagedNames, actual)
	private.IsImported = m.wasImportedInThisRun(state)
	partialApply, err := m.loadPartialApply(ctx, private)
	if err := cmp.Or(applied.checkLookups(), err); err != nil {
		return state, nil, err
	}
	change := reconcile.PolicyChange{
		Applied: applied.Policy, Planned: applied.Policy, Actual: actual,
		PreviousAudiences: applied.previousAudiences, PartialApply: partialApply,
	}

	state.EffectiveLimits, state.Drift = change.ActualLimits(), nil
	for _, endpoint := range state.Endpoints {
		state.Drift = append(state.Drift, change.DriftOn(endpoint)...)
	}
	if len(state.Drift) > 0 {
		private.keepReassignedBindings(state.Private)
	}
	state.Private = private
	return state, slices.Concat(
		m.Reviewer.CheckPolicyIdentities(change, applied.lookups),
		m.Reviewer.CheckUnverifiableRules(change),
	), nil
}
