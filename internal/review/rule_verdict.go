package review

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// EvaluateRule is like [Reviewer.ReviewRule], and also returns the verdict, for which it may read more. The verdict is
// nil for the create of a replacement that has already been reviewed.
func (r *Reviewer) EvaluateRule(ctx context.Context, change RuleChange) ([]Finding, *Verdict) {
	if r.isReplacementCreate(change) {
		return nil, nil
	}
	review := r.runRuleChecks(ctx, change)
	verdict := review.newVerdict(r.instance.WithFailFast(ctx))
	return review.findings, &verdict
}

// ruleReduction is the evaluation of a rule change on an endpoint where it can reduce a limit.
type ruleReduction struct {
	projectedChange
	evaluation
}

// newVerdict returns the verdict of the checks that have run. Throttling is Accepted, because it only causes a warning.
func (r *ruleReport) newVerdict(ctx context.Context) Verdict {
	verdict := Verdict{Outcome: NoReduction, Changes: r.change.ListLimitChanges(), Blocks: r.blocks}
	var (
		throttled, closest []userImpact
		observations       []observation
		exclusions         string
	)
	for _, reduction := range r.reductions {
		actual := reconcile.RulesByEndpoint{reduction.endpoint.Canonical: reduction.actualRules}
		observations = append(observations,
			reduction.evidence.listObservations(ctx, r.instance, []*limitChange{reduction.limitChange}, actual, 0)...)
		exclusions = JoinParagraphs(
			exclusions,
			reduction.evidence.formatExclusions([]*limitChange{reduction.limitChange}),
		)
		if throttled = append(throttled, reduction.throttled...); len(throttled) == 0 {
			closest = append(closest, findClosestToLimit(ctx, r.instance, reduction.impactAnalysis)...)
		}
	}
	if len(observations) > 0 {
		slices.SortStableFunc(observations, compareObservations)
		verdict.Outcome, verdict.IsReduction = Passed, true
		evidenceText := formatEvidence(observations, r.reductions[0].evidence.history, r.instance.Now())
		verdict.setEvidence(observations, JoinParagraphs(evidenceText, exclusions))
	}

	listed := closest
	switch {
	case len(throttled) > 0:
		verdict.Outcome, verdict.ThrottledCount, listed = Accepted, countUsers(throttled), throttled
	case r.isTrafficUnchecked:
		verdict.Outcome = NotEvaluated
	}
	fillUserNames(listed)
	verdict.Rows = newImpactTable(listed, maxTableRows, newLabeler(listed)).rows
	return verdict
}

// ListLimitChanges returns the limits that c changes: two if it moves an active rule to another endpoint or audience.
func (c RuleChange) ListLimitChanges() []reconcile.LimitChange {
	var changes []reconcile.LimitChange
	for _, target := range slices.CompactFunc(c.versions(), ratelimit.Rule.HasSameTarget) {
		findLimit := func(rule *ratelimit.Rule) *int64 {
			if rule == nil || !rule.Active || !rule.HasSameTarget(target) {
				return nil
			}
			return &rule.Limit
		}
		change := reconcile.LimitChange{
			Endpoint: target.Endpoint.Canonical,
			Audience: reconcile.FormatAudienceKey(target.Audience.Kind, target.Audience.Label()),
			OldLimit: findLimit(c.Before), NewLimit: findLimit(c.After),
		}
		if !reconcile.IsSameLimit(change.OldLimit, change.NewLimit) {
			change.IsDrift = c.Applied != nil && !reconcile.IsSameLimit(change.OldLimit, findLimit(c.Applied))
			changes = append(changes, change)
		}
	}
	return changes
}
