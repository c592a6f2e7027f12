package policy

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
)

// ApplyResult is the outcome of an apply. It is valid even if the error is not nil.
type ApplyResult struct {
	// State is the state to save. It is nil after a successful destroy and after a failed create.
	State    *State
	Findings []review.Finding
	// Rejection is the verdict of a check that stopped the apply, or nil.
	Rejection *review.Verdict
}

// Apply writes change to the instance. If some writes fail, the error is a [*PartialApplyError].
func (m *Manager) Apply(ctx context.Context, change Change) (ApplyResult, error) {
	unchanged, config := ApplyResult{State: change.State}, change.planned()

	// Resolve names.
	planned := config.resolve(ctx, m.Store.ResolveReferencesUncached, change.prior().Private)
	if err := cmp.Or(planned.checkUnambiguous(), planned.checkAllFound()); err != nil {
		return unchanged, err
	}
	resolved, err := m.newPolicyChange(ctx, change, planned.Policy)
	if err != nil {
		return unchanged, err
	}

	// Read the rules.
	if resolved.Actual, err = m.listActualRules(ctx, change, resolved); err != nil {
		return unchanged, err
	}
	readAt := m.Source.Generation()
	if err := m.refreshOverwrittenRules(ctx, resolved, change.prior().Private); err != nil {
		return unchanged, err
	}

	// Check that the plan is current.
	if err := cmp.Or(resolved.Validate(), resolved.CheckPlanIsCurrent()); err != nil {
		return unchanged, err
	}
	adoptedCount := change.prior().AdoptedCount + m.countAdopted(resolved)
	if adoptedCount < change.PlannedAdoptedCount {
		return unchanged, ErrAdoptedRuleDeleted
	}
	endpointChanges, err := m.prepareWrites(ctx, resolved)
	if err != nil {
		return unchanged, err
	}

	// Run the gate, snapshot the demand, and write. After each wait, the guard reads and checks everything again.
	guard := m.newWriteGuard(change, resolved, endpointChanges, readAt)
	var summary writeSummary
	if err = guard.runGate(ctx, resolved); err == nil {
		guard.snapshotDemand(ctx, resolved)
		m.Conflicts.RecordAdoption(resolved)
		summary = m.writeAll(ctx, endpointChanges, guard)
		err = summary.toError(resolved.IsCreate)
	}

	result := ApplyResult{Findings: append(guard.findings, summary.warnings...), Rejection: guard.rejection}
	if result.Rejection != nil {
		result.Rejection.Changes = resolved.ListLimitChanges()
	}
	switch {
	case err != nil && resolved.IsCreate:
	case err != nil:
		result.State = newPartialState(change, resolved, summary)
		result.State.Erased = guard.erased
	case resolved.IsDestroy:
		m.recordDestroyed(endpointChanges)
		result.Findings = append(result.Findings, review.CheckAbandonedRules(resolved)...)
	default:
		planned.private.UnmanagedNames = collectUnmanagedNames(planned.Unmanaged, change.prior().Private.UnmanagedNames,
			resolved.Actual, m.findNewlyUnmanagedUsers(ctx, change)...)
		result.State = &State{
			Config:  *config,
			Private: planned.private,
			Erased:  guard.erased, EffectiveLimits: planned.EffectiveLimits(),
			AdoptedCount: adoptedCount,
		}
	}
	return result, err
}

// refreshOverwrittenRules rereads change.Actual on the endpoints where a rule will be updated or deleted. The
// rule cache is as old as the run, which may have been writing for a long time.
func (m *Manager) refreshOverwrittenRules(ctx context.Context, change reconcile.PolicyChange, private Private) error {
	isOverwrite := func(write reconcile.Difference) bool { return write.Actual != nil }
	var endpoints []ratelimit.Endpoint
	for endpointChange := range change.All() {
		if slices.ContainsFunc(endpointChange.Writes, isOverwrite) {
			endpoints = append(endpoints, endpointChange.Endpoint)
		}
	}
	fresh, err := m.Store.SelectRulesUncached(ctx, selectRules(endpoints, private, change.Applied, change.Planned))
	maps.Copy(change.Actual, fresh)
	return err
}

// prepareWrites returns the endpoints of change that have writes. It sets the name of each desired rule, and the
// sys_id and API title of each new one.
func (m *Manager) prepareWrites(
	ctx context.Context,
	change reconcile.PolicyChange,
) ([]reconcile.EndpointChange, error) {
	var changes []reconcile.EndpointChange
	for endpointChange := range change.All() {
		for _, write := range endpointChange.Writes {
			switch write.Problem {
			case reconcile.Altered, reconcile.Inactive:
				write.Desired.Name = reconcile.UpdatedRuleName(*write.Actual, *write.Desired)
			case reconcile.Missing:
				*write.Desired = store.WithGeneratedName(*write.Desired)
				if write.Desired.API == "" {
					var err error
					if write.Desired.API, err = m.Store.ResolveAPITitle(ctx, endpointChange.Endpoint); err != nil {
						return nil, err
					}
				}
			}
		}
		if len(endpointChange.Writes) > 0 {
			changes = append(changes, endpointChange)
		}
	}
	return changes, nil
}
