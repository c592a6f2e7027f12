package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// GateConfig holds a policy's gate settings and its stored evidence.
type GateConfig struct {
	WarnOnly bool
	// Accepted is the planned accept_throttling, and AppliedAccepted is the applied one.
	Accepted, AppliedAccepted map[string]int64
	MinEvidenceDays           int64
	// LoadErasedDemand returns the demand whose counts the policy's earlier writes deleted. It is called only for a
	// reduction, and may be nil.
	LoadErasedDemand func() (usage.Demand, error)
}

// evaluation is the impact of a reduction, and the evidence that it was computed from.
type evaluation struct {
	impactAnalysis
	evidence evidence
}

// destroyHint is added to the errors of a policy with drift, which also stop the plan that precedes a destroy.
const destroyHint = "terraform destroy runs this plan first, and stops at its errors. To destroy the policy, remove " +
	"its block from the configuration and apply."

// runGate adds findings for throttled users and emergency blocks, and returns the verdict.
func (r *policyReport) runGate(ctx context.Context) Verdict {
	verdict := r.checkReduction(ctx)
	verdict.IsReduction = verdict.Outcome != NoReduction
	verdict.Blocks = r.checkEmergencyBlocks(ctx)
	if i := slices.IndexFunc(r.findings, func(finding Finding) bool { return finding.IsError }); i >= 0 {
		verdict.Outcome = Failed
		if len(r.change.DriftAtPlan) > 0 {
			r.findings[i].Detail = JoinParagraphs(r.findings[i].Detail, destroyHint)
		}
	}
	return verdict
}

func (r *policyReport) checkReduction(ctx context.Context) Verdict {
	evaluated, err := r.evaluateReduction(ctx)
	switch {
	case err != nil && (r.gate.WarnOnly || r.reducesOnlyAccepted()):
		r.warnIfSkipped("the check for throttled users", err)
		return Verdict{Outcome: NotEvaluated}
	case err != nil:
		r.add(Finding{
			Summary: "Unable to determine which users this policy would throttle",
			Cause:   err,
			Detail: "This change can reduce a limit, so the gate must read the recorded traffic. To continue " +
				`without it, set on_throttle = "warn" on the policy, or plan_review = false on the provider.`,
			IsError: true,
		})
		return Verdict{Outcome: Failed}
	case evaluated == nil:
		return Verdict{Outcome: NoReduction}
	}

	observations := evaluated.evidence.listObservations(
		ctx,
		r.instance,
		r.limitChanges,
		r.change.Actual,
		r.gate.MinEvidenceDays,
	)
	evidenceText := formatEvidence(observations, evaluated.evidence.history, r.instance.Now())
	evidenceText = JoinParagraphs(evidenceText, evaluated.evidence.formatExclusions(r.limitChanges))
	verdict := r.reportThrottled(evaluated.throttled, evidenceText)
	isOutdated := r.checkHistoryAge(evaluated.evidence.history)
	isInsufficient := r.checkMinEvidence(observations, evidenceText)
	if (isOutdated || isInsufficient) && !r.gate.WarnOnly {
		verdict.Outcome = Failed
	}
	if verdict.Outcome == Passed {
		verdict.Rows = r.reportPass(r.instance.WithFailFast(ctx), evaluated, evidenceText)
	}
	r.add(newInactiveUserWarnings(r.subject, evaluated.inactive)...)
	r.reportUnattributedDemand(r.instance.WithFailFast(ctx), evaluated)
	r.add(newRoleMatchingWarnings(r.subject, evaluated.throttledByBroadRoles)...)
	r.reportFallbackLimits(r.instance.WithFailFast(ctx), evaluated.evidence)
	verdict.setEvidence(observations, evidenceText)
	return verdict
}

// evaluateReduction returns the impact of the change. It returns nil, without reading traffic, if the change cannot
// reduce any effective limit.
func (r *policyReport) evaluateReduction(ctx context.Context) (*evaluation, error) {
	narrowByRoles(r.instance.WithFailFast(ctx), r.instance, r.limitChanges)
	if !slices.ContainsFunc(r.limitChanges, (*limitChange).isReduction) {
		return nil, nil
	}
	if r.gate.WarnOnly {
		ctx = r.instance.WithFailFast(ctx)
	}
	finishPrefetch := r.instance.PrefetchOnLargeRead(func() {
		_, _ = r.instance.GetUnattributedDemand(r.instance.WithFailFast(ctx)) // the result or error is cached
	})
	defer finishPrefetch()
	sources, err := readEvidence(ctx, r.instance, r.limitChanges)
	if err == nil && r.gate.LoadErasedDemand != nil {
		sources.erased, err = r.gate.LoadErasedDemand()
	}
	if err != nil {
		return nil, err
	}
	analysis, err := analyzeImpact(ctx, r.instance, r.limitChanges, sources)
	return &evaluation{impactAnalysis: analysis, evidence: sources}, err
}

// narrowByRoles removes from each change's reduced set the users whose effective limit does not decrease given their
// actual roles, so that adding an exemption reads no traffic. If the roles cannot be read, the sets are unchanged.
func narrowByRoles(ctx context.Context, instance InstanceReader, changes []*limitChange) {
	var candidates []userImpact
	for _, c := range changes {
		if c.reduced.Unbounded {
			return // the traffic must be read in any case
		}
		c.newLimits = map[ratelimit.Principal]int64{}
		for _, user := range c.reduced.Users() {
			candidates = append(candidates, userImpact{change: c, peak: usage.Peak{User: user}})
		}
	}

	narrowed := map[*limitChange]ratelimit.AffectedUsers{}
	err := evaluateImpacts(ctx, instance, candidates, func(user ratelimit.User, evaluated userImpact) {
		evaluated.change.newLimits[user.Principal] = evaluated.newLimit()
		if evaluated.isReduction() {
			reduced := narrowed[evaluated.change]
			reduced.Add(ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: user.Principal})
			narrowed[evaluated.change] = reduced
		}
	})
	if err == nil {
		for _, c := range changes {
			c.reduced = narrowed[c]
		}
	}
}

func (r *policyReport) reportThrottled(throttled []userImpact, evidenceText string) Verdict {
	fillUserNames(throttled)
	labels := newLabeler(throttled)
	accepted, unaccepted := partitionImpacts(throttled, r.allows)

	verdict := Verdict{Outcome: Passed}
	if len(accepted) > 0 {
		reason, maxRows := "The policy allows this with accept_throttling.", maxTableRows
		if r.change.IsDestroy {
			reason = "A destroy never fails the gate."
		} else if r.gate.WarnOnly {
			reason = `The policy allows this with on_throttle = "warn".`
		}
		if len(unaccepted) > 0 {
			maxRows = maxExamples // limits the total output size
		}
		rows := newImpactTable(accepted, maxRows, labels)
		r.add(Finding{
			Summary: fmt.Sprintf("%s will throttle %s", r.subject, textfmt.Pluralize(countUsers(accepted), "user")),
			Detail: JoinParagraphs(
				formatThrottled(accepted, rows, r.change),
				evidenceText,
				reason,
			),
		})
		verdict = Verdict{Outcome: Accepted, ThrottledCount: countUsers(accepted), Rows: rows.rows}
	}
	if len(unaccepted) > 0 {
		rows := newImpactTable(unaccepted, maxTableRows, labels)
		r.add(Finding{
			Summary: fmt.Sprintf("%s would throttle %s", r.subject, textfmt.Pluralize(countUsers(unaccepted), "user")),
			Detail: JoinParagraphs(formatThrottled(unaccepted, rows, r.change), evidenceText,
				r.formatThrottlingHint(throttled, labels)),
			IsError: true,
		})
		verdict = Verdict{Outcome: Failed, ThrottledCount: countUsers(unaccepted), Rows: rows.rows}
	}
	return verdict
}

// fillUserNames sets each missing user name in impacts from that user's planned rule.
func fillUserNames(impacts []userImpact) {
	for i, e := range impacts {
		if e.peak.User.Name == "" && e.after.Audience.Kind == ratelimit.SingleUser {
			impacts[i].peak.User.Name = e.after.Audience.Name
		}
	}
}

// reportPass adds the warning for a reduction that throttles no user, and returns the rows of its table.
func (r *policyReport) reportPass(ctx context.Context, evaluated *evaluation, evidenceText string) []Row {
	closest := findClosestToLimit(ctx, r.instance, evaluated.impactAnalysis)
	fillUserNames(closest)
	rows := newImpactTable(closest, maxExamples, newLabeler(closest))
	finding := Finding{
		Summary: r.subject + " reduces limits, and throttles no recorded caller",
		Detail:  JoinParagraphs(formatClosest(rows), evidenceText),
	}
	if uncounted := r.findUncountedRules(evaluated.evidence); len(uncounted) > 0 {
		target := fmt.Sprintf("%s on %s", uncounted[0].Audience, uncounted[0].Endpoint.Canonical)
		if len(uncounted) > 1 {
			target += ", nor for a new limit on " + textfmt.Pluralize(len(uncounted)-1, "more endpoint")
		}
		finding = newUnknownImpactWarning(target, uncounted[0].Limit)
		// Terraform merges warnings with equal summaries, so the summary includes the endpoints.
		finding.Summary += " on " + reconcile.FormatEndpoints(listRuleEndpoints(uncounted))
		if len(closest) > 0 {
			finding.Detail = JoinParagraphs(finding.Detail, formatClosest(rows))
		}
		finding.Detail = JoinParagraphs(finding.Detail, evidenceText)
	}
	r.add(finding)
	return rows.rows
}

// findUncountedRules returns, for each reduced endpoint, the first planned rule whose audience no actual rule counts.
func (r *policyReport) findUncountedRules(sources evidence) []ratelimit.Rule {
	var uncounted []ratelimit.Rule
	for _, c := range r.limitChanges {
		if !c.isReduction() {
			continue
		}
		demand, counting := sources.mergeDemand(c), c.before
		if len(demand) == 0 {
			counting = c.lenient.before // a non-canonical rule may have counted nothing
		}
		rules := r.change.Planned.RulesOn(c.endpoint)
		hasNoCounts := func(rule ratelimit.Rule) bool { return isUncounted(rule, counting, demand) }
		if i := slices.IndexFunc(rules, hasNoCounts); i >= 0 {
			uncounted = append(uncounted, rules[i])
		}
	}
	return uncounted
}

func listRuleEndpoints(rules []ratelimit.Rule) []ratelimit.Endpoint {
	endpoints := make([]ratelimit.Endpoint, len(rules))
	for i, rule := range rules {
		endpoints[i] = rule.Endpoint
	}
	return endpoints
}
