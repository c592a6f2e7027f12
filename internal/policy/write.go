package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// Progress counts a policy's successful writes.
type Progress struct {
	Created, Updated, Deleted int
	// Total is the number of planned writes.
	Total int
}

// Completed returns the number of successful writes.
func (p Progress) Completed() int { return p.Created + p.Updated + p.Deleted }

// WriteFailure is a write and the error that it failed with.
type WriteFailure struct {
	Write reconcile.Difference
	Err   error
}

// PartialApplyError reports writes that failed on some endpoints. It does not unwrap, because the hints for a rule
// resource's errors do not apply to it.
type PartialApplyError struct {
	Progress
	// Failures has the first failure on each endpoint, sorted by endpoint.
	Failures []WriteFailure
	IsCreate bool
}

func (e *PartialApplyError) Error() string {
	return fmt.Sprintf("wrote %d of %d rules: %d created, %d updated and %d deleted",
		e.Completed(), e.Total, e.Created, e.Updated, e.Deleted)
}

// writeSummary is the outcome of a policy's writes.
type writeSummary struct {
	Progress
	// startedEndpoints is the set of endpoints on which a create or update may have been committed.
	startedEndpoints map[string]bool
	// effects holds the writes that were committed, or may have been, by endpoint.
	effects  map[string]partialEndpoint
	failures []WriteFailure
	warnings []review.Finding
}

// recordEffect records what write, which returned stored and err, may have changed on the instance.
func (s *writeSummary) recordEffect(write reconcile.Difference, stored store.Stored, err error) {
	endpoint, audience := write.Rule().Endpoint.Canonical, newStoredAudience(write.Rule().Audience)
	effect := s.effects[endpoint]
	switch {
	case write.Problem == reconcile.Extra && err == nil:
		effect.Deleted = append(effect.Deleted, audience)
	case write.Desired != nil && (stored.ID != "" || servicenow.MayHaveCommitted(err)):
		written := writtenRule{storedAudience: audience, Limit: write.Desired.Limit, Name: write.Desired.Name}
		if stored.ID != "" && !errs.Is[*store.UnconfirmedError](err) {
			written.Account = &stored.Audit.UpdatedBy
		}
		effect.Written = append(effect.Written, written)
	}
	s.effects[endpoint] = effect
	if stored.ID != "" || errs.Is[*throttle.IndeterminateError](err) {
		s.startedEndpoints[endpoint] = true
	}
}

// toError returns a [*PartialApplyError], or nil if no write failed.
func (s writeSummary) toError(isCreate bool) error {
	if len(s.failures) == 0 {
		return nil
	}
	slices.SortFunc(s.failures, func(a, b WriteFailure) int {
		return strings.Compare(a.Write.Rule().Endpoint.Canonical, b.Write.Rule().Endpoint.Canonical)
	})
	return &PartialApplyError{Progress: s.Progress, Failures: s.failures, IsCreate: isCreate}
}

// ruleWriter executes one policy's writes. A failure stops only its own endpoint.
type ruleWriter struct {
	*Manager
	guard   *writeGuard
	subject string
	// concurrencyLimiter keeps writes from queueing in the client, where the wait would count against max_wait.
	concurrencyLimiter *semaphore.Weighted

	mu      sync.Mutex
	summary writeSummary
}

// writeAll executes the writes of each endpoint in the order of [reconcile.OrderWrites], and endpoints concurrently.
func (m *Manager) writeAll(ctx context.Context, changes []reconcile.EndpointChange, guard *writeGuard) writeSummary {
	maxConcurrent := m.Source.Client().MaxConcurrent()
	w := &ruleWriter{
		Manager:            m,
		guard:              guard,
		concurrencyLimiter: semaphore.NewWeighted(int64(maxConcurrent)),
		summary:            writeSummary{startedEndpoints: map[string]bool{}, effects: map[string]partialEndpoint{}},
	}
	for _, change := range changes {
		w.subject = cmp.Or(w.subject, change.Endpoint.Canonical)
		w.summary.Total += len(change.Writes)
	}
	// Running more endpoints than maxConcurrent keeps the limiter saturated while a step's last writes finish.
	var group errgroup.Group
	group.SetLimit(4 * maxConcurrent)
	for _, change := range changes {
		group.Go(func() error {
			w.writeEndpoint(ctx, change.Writes)
			guard.markFinished(change.Endpoint)
			return nil
		})
	}
	_ = group.Wait() // failures are in the summary
	return w.summary
}

func (w *ruleWriter) writeEndpoint(ctx context.Context, writes []reconcile.Difference) {
	var hasFailed atomic.Bool
	recordFailure := func(write reconcile.Difference, err error) {
		if hasFailed.CompareAndSwap(false, true) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.summary.failures = append(w.summary.failures, WriteFailure{Write: write, Err: err})
		}
	}
	for _, step := range reconcile.OrderWrites(writes) {
		var running sync.WaitGroup
		for _, write := range step {
			if err := w.concurrencyLimiter.Acquire(ctx, 1); err != nil {
				recordFailure(write, err)
				break
			}
			if hasFailed.Load() {
				w.concurrencyLimiter.Release(1)
				break
			}
			running.Go(func() {
				defer w.concurrencyLimiter.Release(1)
				if err := w.writeRule(ctx, write); err != nil {
					recordFailure(write, err)
				} else {
					w.guard.markCompleted(write)
				}
			})
		}
		running.Wait()
		if hasFailed.Load() {
			return
		}
	}
}

// writeRule executes write and records its outcome in the summary.
func (w *ruleWriter) writeRule(ctx context.Context, write reconcile.Difference) error {
	var (
		stored  store.Stored
		counter *int
		err     error
	)
	precondition := servicenow.WithPrecondition(w.guard.checkAfterWait)
	switch write.Problem {
	case reconcile.Missing:
		counter = &w.summary.Created
		stored, err = w.Store.CreateWithGeneratedName(ctx, *write.Desired, precondition)
	case reconcile.Altered, reconcile.Inactive:
		counter = &w.summary.Updated
		stored, err = w.Store.Overwrite(ctx, *write.Actual, *write.Desired, precondition)
	case reconcile.Duplicate, reconcile.Extra:
		counter = &w.summary.Deleted
		_, err = w.Store.Delete(ctx, write.Actual.ID, precondition)
	}

	if err == nil && write.Desired != nil && reconcile.HasMarker(*write.Desired) && !reconcile.HasMarker(stored.Rule) {
		err = fmt.Errorf("the instance stored the name %q, without the marker of a user policy; the account must be "+
			"able to write at least 25 characters to the column name", stored.Name)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.summary.recordEffect(write, stored, err)
	if errs.Is[*store.DuplicateInsertError](err) {
		w.summary.warnings = append(w.summary.warnings, review.Finding{
			Summary: "A policy's rule may have a duplicate",
			Cause:   errors.New(err.Error()),
			Detail:  "The next plan shows any duplicate as drift.",
		})
		err = nil
	}
	if err == nil {
		*counter++
		w.ReportProgress(ctx, w.subject, w.summary.Progress)
	}
	return err
}
