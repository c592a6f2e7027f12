package policy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// PlanResult is the review of one change.
type PlanResult struct {
	Findings []review.Finding
	Verdict  review.Verdict
	// EffectiveLimits is the planned [State.EffectiveLimits]. It is nil if that is unknown until apply.
	EffectiveLimits map[string]int64
	// AdoptedCount is the planned [State.AdoptedCount]. It is nil if any value is valid.
	AdoptedCount *int64
}

func (r *PlanResult) add(findings ...review.Finding) { r.Findings = append(r.Findings, findings...) }

// addCombined adds the result of [review.Reviewer.CheckCombined], whose failure replaces the verdict's callers.
func (r *PlanResult) addCombined(findings []review.Finding, verdict review.Verdict) {
	if r.add(findings...); verdict.Outcome == review.Failed {
		r.Verdict.Outcome, r.Verdict.IsReduction = review.Failed, true
		r.Verdict.ThrottledCount, r.Verdict.Rows = verdict.ThrottledCount, verdict.Rows
	}
}

// RecordPlan registers change with conflicts, and returns an error if it conflicts with another resource in the
// plan. It must be called for every policy, changed or not, and makes no request of its own.
func RecordPlan(ctx context.Context, conflicts *review.ConflictDetector, change Change) error {
	return conflicts.RecordPolicy(ctx, change.resolveOffline(ctx))
}

// resolveOffline returns c as far as it is known without a request. The limits are resolved only if
// ownership depends on them: for a user policy, or with unmanaged users.
func (c Change) resolveOffline(ctx context.Context) reconcile.PolicyChange {
	state, config := c.prior(), c.planned()
	change := reconcile.PolicyChange{PartialApply: state.Private.decodePartialApply(""), IsCreate: c.State == nil}
	change.Applied.Endpoints, change.Planned.Endpoints = state.Endpoints, config.Endpoints
	if len(state.Unmanaged)+len(config.Unmanaged) > 0 || cmp.Or(state.User, config.User) != nil {
		change.Applied = state.resolve(ctx, resolveOffline, state.Private).Policy
		change.Planned = config.resolve(ctx, resolveOffline, state.Private).Policy
	}
	if c.isImport() { // it writes nothing on the imported endpoints that are not configured
		return change.WithoutEndpoints(func(e ratelimit.Endpoint) bool { return !change.Planned.HasEndpoint(e) })
	}
	return change
}

// Plan validates change against the instance and runs the gate. The result is valid even if the error is not nil.
func (m *Manager) Plan(ctx context.Context, change Change) (PlanResult, error) {
	result := PlanResult{Verdict: review.Verdict{Outcome: review.NotEvaluated}}
	if change.Config == nil && !m.PlanReview {
		_, _ = m.validateChange(ctx, change, &result) // only for the list of changes; the apply reports any error
		return result, nil
	}
	if err := m.Store.CheckRoutes(ctx, change.planned().Endpoints...); err != nil {
		return result, err
	}
	if change.planned().HasUnknownValues {
		err := m.checkUnknownCreate(ctx, change)
		if err == nil && m.PlanReview {
			result.add(review.NewUnknownPolicyWarning())
		}
		return result, err
	}

	var resolved reconcile.PolicyChange
	// The rules are read again if the gate waited, so that both the rules and the traffic are from after the wait.
	err := m.repeatAfterWait(func() (err error) {
		result.Findings = slices.DeleteFunc(result.Findings, isRepeatable)
		if resolved, err = m.validateChange(ctx, change, &result); err == nil && m.PlanReview {
			findings, verdict := m.Reviewer.ReviewPolicy(ctx, resolved, m.newGateConfig(change, change.prior().Erased))
			verdict.Changes = result.Verdict.Changes
			result.Findings, result.Verdict = append(result.Findings, findings...), verdict
		}
		return err
	})
	if err != nil {
		return result, err
	}
	if err := m.Conflicts.RecordWrites(resolved); err != nil {
		return result, err
	}
	if m.PlanReview && result.Verdict.Outcome != review.Failed {
		result.addCombined(m.Reviewer.CheckCombined(ctx, resolved, m.newGateConfig(change, change.prior().Erased)))
	}
	// A create that adopts nothing leaves the count open, so that its saved plan can be applied again after a failure.
	if count := m.countAdopted(resolved); count > 0 || !resolved.IsCreate {
		result.AdoptedCount = new(change.prior().AdoptedCount + count)
	}
	return result, nil
}

// isRepeatable reports whether a repeated review would return finding again.
func isRepeatable(finding review.Finding) bool { return !finding.IsOncePerRun }

// checkUnknownCreate rejects a create with unknown values if it would adopt rules. It may replace a tainted
// policy, whose rules and counts Terraform would delete before the gate could run.
func (m *Manager) checkUnknownCreate(ctx context.Context, change Change) error {
	if change.State != nil {
		return nil
	}
	resolved := change.resolveOffline(ctx)
	var err error
	if resolved.Actual, err = m.listRules(ctx, resolved.Endpoints()); err != nil {
		return err
	}
	if change.Config.HasUnknownUsers {
		resolved.Planned.Unmanaged = reconcile.UnmanagedUsers{}
	}
	if rules := resolved.AdoptedRules(); len(rules) > 0 {
		return fmt.Errorf(
			"the arguments of a new policy must be known in the plan if its endpoints already have rules, as %s "+
				"does. First apply their dependencies with -target or, if this replaces a tainted policy, run "+
				"terraform untaint",
			rules[0].Endpoint.Canonical,
		)
	}
	return nil
}

// validateChange resolves change against the instance, and adds its limits and warnings to result. It returns an error
// if the change cannot be applied.
func (m *Manager) validateChange(
	ctx context.Context, change Change, result *PlanResult,
) (reconcile.PolicyChange, error) {
	config := change.planned()
	resolved, err := m.newPolicyChange(ctx, change, reconcile.Policy{Endpoints: config.Endpoints})
	if err != nil {
		return resolved, err
	}

	// Tables and routes are checked concurrently with the lookup of users and roles, which saves a round trip.
	var endpointCheck sync.WaitGroup
	if m.PlanReview {
		endpointCheck.Go(func() { result.add(m.Reviewer.CheckPolicyEndpoints(ctx, resolved.AddedEndpoints())...) })
	}
	planned := config.resolve(ctx, m.Store.ResolveReferences, change.prior().Private)
	endpointCheck.Wait()
	if err := planned.checkUnambiguous(); err != nil {
		return resolved, err
	}
	resolved.Planned = planned.includeNotFound(config)
	if resolved.Actual, err = m.listActualRules(ctx, change, resolved); err != nil {
		return resolved, err
	}
	result.Verdict.Changes = resolved.ListLimitChanges()
	if planned.checkAllFound() == nil || !config.mayHaveAliasedKeys() {
		result.EffectiveLimits = resolved.Planned.EffectiveLimits()
	}
	resolved.Planned = planned.Policy

	// The same apply may create a missing user or role. But a create that adopts rules may replace a tainted
	// policy, whose rules Terraform would delete before the lookup failed.
	if err := planned.checkAllFound(); err != nil && change.State == nil && len(resolved.AdoptedRules()) > 0 {
		return resolved, fmt.Errorf(
			"%w. A new policy that adopts rules can name only users and roles that already exist, so correct the "+
				"name or add that limit in a later apply",
			err,
		)
	}
	if err := resolved.Validate(); err != nil {
		return resolved, err
	}
	result.add(review.CheckAdoption(resolved)...)
	result.add(review.CheckAbandonedRules(resolved)...)
	result.add(m.Reviewer.CheckUnverifiableRules(resolved)...)
	if m.PlanReview {
		result.add(m.Reviewer.CheckPolicyAudiences(resolved, planned.lookups)...)
	}
	return resolved, nil
}
