package policy

import (
	"context"
	"errors"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// ErrStoppedByGate is returned together with the findings of a gate that failed during an apply.
var ErrStoppedByGate = errors.New("the gate stopped this apply, based on traffic or rules that changed after the plan")

// ConcurrentChangeError reports rules that were added, edited or deleted while an apply waited for the instance.
type ConcurrentChangeError struct{ Rules []ratelimit.Rule }

func (e *ConcurrentChangeError) Error() string {
	return "these rules changed while this apply waited, so it stopped; plan again to review them:\n\n" +
		review.FormatRules(e.Rules)
}

// writeGuard ensures that no write depends on rules or traffic that were read before a wait for the instance.
type writeGuard struct {
	manager  *Manager
	change   Change
	resolved reconcile.PolicyChange

	// semaphore is held during a check, which blocks all other writes. A check can wait for the instance, and a
	// testing/synctest clock does not advance while a goroutine waits for a sync.Mutex.
	semaphore chan struct{}
	// unfinished holds the endpoints that still have writes, by canonical endpoint.
	unfinished map[string]*endpointProgress
	checkedAt  lookup.Generation
	checkErr   error
	findings   []review.Finding
	rejection  *review.Verdict
	erased     ErasedDemand
}

// endpointProgress is the writes of one endpoint, and which of them have succeeded.
type endpointProgress struct {
	reconcile.EndpointChange
	isCompleted map[reconcile.Difference]bool
}

// newWriteGuard returns a guard for endpointChanges, whose rules were read in the generation readAt.
func (m *Manager) newWriteGuard(
	change Change,
	resolved reconcile.PolicyChange,
	endpointChanges []reconcile.EndpointChange,
	readAt lookup.Generation,
) *writeGuard {
	g := &writeGuard{
		manager: m, change: change, resolved: resolved, checkedAt: readAt, semaphore: make(chan struct{}, 1),
		unfinished: map[string]*endpointProgress{}, erased: change.prior().Erased,
	}
	for _, c := range endpointChanges {
		g.unfinished[c.Endpoint.Canonical] = &endpointProgress{c, map[reconcile.Difference]bool{}}
	}
	return g
}

// lock acquires g.semaphore, and returns the function that releases it.
func (g *writeGuard) lock() (unlock func()) {
	g.semaphore <- struct{}{}
	return func() { <-g.semaphore }
}

// runGate returns [ErrStoppedByGate] if the gate fails for change.
func (g *writeGuard) runGate(ctx context.Context, change reconcile.PolicyChange) error {
	if !g.manager.PlanReview {
		return nil
	}
	failures, verdict := g.manager.Reviewer.RunGate(ctx, change, g.manager.newGateConfig(g.change, g.erased))
	if len(failures) == 0 {
		return nil
	}
	g.findings, g.rejection = append(g.findings, failures...), &verdict
	return ErrStoppedByGate
}

// snapshotDemand saves the demand that change is about to erase. A destroy has no state to save it in.
func (g *writeGuard) snapshotDemand(ctx context.Context, change reconcile.PolicyChange) {
	if !change.IsDestroy {
		g.findings = append(g.findings, g.manager.snapshotDemand(ctx, change, &g.erased)...)
	}
}

// checkAfterWait is the precondition of every write. If the run has waited since the last check, it reads the rules
// of the unfinished endpoints and runs the gate again. Once it has failed, it always returns the same error.
func (g *writeGuard) checkAfterWait(ctx context.Context) error {
	defer g.lock()()
	if g.checkErr != nil || !g.manager.Source.IsStale(g.checkedAt) {
		return g.checkErr
	}
	remaining := g.resolved.WithoutEndpoints(
		func(e ratelimit.Endpoint) bool { return g.unfinished[e.Canonical] == nil },
	)
	g.checkErr = g.manager.repeatAfterWait(func() (err error) {
		if remaining.Actual, err = g.rereadRules(ctx, remaining); err != nil {
			return err
		}
		return g.runGate(ctx, remaining)
	})
	g.checkedAt = g.manager.Source.Generation()
	if g.checkErr == nil {
		g.snapshotDemand(ctx, remaining)
	}
	return g.checkErr
}

// rereadRules returns the rules of remaining as they would be now without this apply's writes. It returns a
// [*ConcurrentChangeError] if another writer has changed a managed rule.
func (g *writeGuard) rereadRules(
	ctx context.Context,
	remaining reconcile.PolicyChange,
) (reconcile.RulesByEndpoint, error) {
	var err error
	if remaining.Actual, err = g.manager.listActualRules(ctx, g.change, remaining); err != nil {
		return nil, err
	}
	var changed []ratelimit.Rule
	rules := reconcile.RulesByEndpoint{}
	for current := range remaining.All() {
		progress := g.unfinished[current.Endpoint.Canonical]
		changed = append(changed, progress.FindConcurrentChanges(current, progress.isCompleted)...)
		rules[current.Endpoint.Canonical] = slices.Concat(progress.Managed, current.Unmanaged)
	}
	if len(changed) > 0 {
		g.rejection = &review.Verdict{Outcome: review.Failed}
		return nil, &ConcurrentChangeError{Rules: changed}
	}
	return rules, nil
}

// markCompleted records that write has succeeded.
func (g *writeGuard) markCompleted(write reconcile.Difference) {
	defer g.lock()()
	g.unfinished[write.Rule().Endpoint.Canonical].isCompleted[write] = true
}

// markFinished records that endpoint has no further writes.
func (g *writeGuard) markFinished(endpoint ratelimit.Endpoint) {
	defer g.lock()()
	delete(g.unfinished, endpoint.Canonical)
}
