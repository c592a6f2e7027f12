package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// ruleReport collects the findings for one rule resource's change.
type ruleReport struct {
	report
	change RuleChange
	// These are true if the rule's user or role, or its table or route, does not exist.
	isAudienceMissing, isEndpointMissing bool

	// isTrafficUnchecked is true if the change affects traffic, and a failed read or a hidden rule prevented the check.
	isTrafficUnchecked bool
	reductions         []ruleReduction
	blocks             []Block
}

// ReviewRule returns the findings for change, whose endpoint, limit and audience must be known. They are warnings,
// because later changes in the same plan are not visible. The only errors are an authentication failure and a
// replacement that cannot be created.
func (r *Reviewer) ReviewRule(ctx context.Context, change RuleChange) []Finding {
	if r.isReplacementCreate(change) {
		return nil
	}
	return r.runRuleChecks(ctx, change).findings
}

func (r *Reviewer) runRuleChecks(ctx context.Context, change RuleChange) *ruleReport {
	isRelevant := change.changesName() || change.changesTarget() || change.affectsTraffic()
	if change.After != nil {
		change.After = new(*change.After) // copied because the checks set the resolved fields
		if change.After.Name == "" && change.changesName() {
			change.After.Name = fmt.Sprintf("(unnamed until apply, #%d)", r.unnamedRuleCount.Add(1))
		}
	}
	review := &ruleReport{Reviewer: r, change: change, isTrafficUnchecked: change.affectsTraffic()}
	if isRelevant {
		review.runChecks(r.instance.WithFailFast(ctx))
	}
	return review
}

// RecordDeletion records that this process has deleted the rule named name.
func (r *Reviewer) RecordDeletion(name string) { r.deletedNames.Store(name, true) }

// isReplacementCreate reports whether change is the create that Terraform plans again during apply, after it has
// deleted the replaced rule. The original plan has already reviewed the replacement.
func (r *Reviewer) isReplacementCreate(change RuleChange) bool {
	_, wasDeleted := r.deletedNames.Load(change.rule().Name)
	return change.Before == nil && wasDeleted
}

func (r *ruleReport) runChecks(ctx context.Context) {
	sameName, err := r.instance.ListVisibleRulesByName(ctx, r.change.rule().Name)
	if r.instance.IsLoginRejected(err) { // the apply would only add another failed login attempt
		r.add(Finding{Summary: "Unable to sign in to the instance", Cause: err, IsError: true})
		return
	}
	if r.warnIfSkipped("every check", err) {
		return
	}
	if r.change.changesTarget() || r.change.startsEnforcing() {
		r.checkAudience(ctx)
		r.isEndpointMissing = r.checkEndpoints(ctx, r.formatSubject(), []ratelimit.Endpoint{r.change.After.Endpoint})
	}
	if r.change.changesName() {
		r.checkName(ctx, slices.DeleteFunc(sameName, r.change.After.IsSame))
	}

	projectedChanges, err := r.projection.applyChange(ctx, r.instance, r.change)
	if r.warnIfSkipped("every check", err) {
		return
	}
	r.isTrafficUnchecked = false
	for _, projected := range projectedChanges {
		r.checkDuplicates(ctx, projected)
		if r.change.affectsTraffic() {
			if isChecked := r.checkTraffic(ctx, projected); !isChecked {
				r.isTrafficUnchecked = true
			}
			r.checkEmergencyBlocks(ctx, projected)
			reductions, err := findCallerReductions(ctx, r.instance, []*limitChange{projected.limitChange})
			r.warnIfSkipped("the check on Terraform's own user", err)
			r.add(newCallerLimitWarnings(r.formatSubject(), reductions)...)
		}
	}
}

func (r *ruleReport) formatSubject() string {
	rule := r.change.rule()
	switch {
	case r.change.After == nil:
		return fmt.Sprintf("Removing rule %q", rule.Name)
	case !rule.Active && r.change.affectsTraffic():
		return fmt.Sprintf("Deactivating rule %q", rule.Name)
	}
	return fmt.Sprintf("Rule %q", rule.Name)
}

// checkAudience resolves the planned audience, warns of any problem with it, and sets its sys_id for the later checks.
func (r *ruleReport) checkAudience(ctx context.Context) {
	audience := &r.change.After.Audience
	if audience.Kind == ratelimit.AllUsers {
		return
	}
	match := r.instance.Find(ctx, audience.Kind, audience.Label())[0]
	if before := r.change.Before; before != nil && before.Audience.Equal(*audience) && ratelimit.IsNotFound(match.Err) {
		audience.Principal = before.Audience.Principal // an update preserves the stored reference
		return
	}
	resolved := ResolvedAudience{Configured: *audience, LookupResult: match}
	if !r.reportAudienceProblems(r.formatSubject()+" would match nothing.", resolved, newRuleProblems) {
		r.warnIfSkipped("the check of users and roles", match.Err)
	}
	r.isAudienceMissing = ratelimit.IsNotFound(match.Err)
	if match.Err == nil {
		audience.Principal = match.Principal
	}
}

// checkName warns if others, the rules with the planned name, is not empty. A copied resource block and the replacement
// of a tainted rule are indistinguishable, because Terraform plans both as a create.
func (r *ruleReport) checkName(ctx context.Context, others []ratelimit.Rule) {
	if len(others) == 0 {
		return
	}
	r.add(newNameConflictWarning(others[0]))
	i := slices.IndexFunc(others, func(other ratelimit.Rule) bool { return mayHaveSameTarget(other, *r.change.After) })
	if r.change.Before != nil || i < 0 {
		return
	}
	// The create can succeed only as a replacement of that rule, so evaluate it as one.
	r.change.Before, r.change.After.ID = &others[i], others[i].ID
	if err := r.instance.CheckCreatePreconditions(ctx, *r.change.After); err != nil {
		r.add(newReplacementError(others[i], err))
	}
}

// mayHaveSameTarget reports whether actual and planned may have the same endpoint and audience. An unreadable name is
// assumed to match an unresolved one.
func mayHaveSameTarget(actual, planned ratelimit.Rule) bool {
	if actual.Audience.Name == "" && planned.Audience.ID == "" {
		planned.Audience.Principal = actual.Audience.Principal
	}
	return actual.HasSameTarget(planned)
}

func (r *ruleReport) checkDuplicates(ctx context.Context, projected projectedChange) {
	if !r.isPlannedOn(projected) {
		return
	}
	rule := *r.change.After
	if !r.change.changesTarget() {
		r.add(r.CheckDuplicates(ctx, rule)...)
	} else if i := slices.IndexFunc(projected.plannedRules, rule.IsDuplicateOf); i >= 0 {
		r.add(newPlannedDuplicateWarning(rule, projected.plannedRules[i]))
	}
}

func (r *ruleReport) isPlannedOn(projected projectedChange) bool {
	return r.change.After != nil && r.change.After.Endpoint == projected.endpoint
}

// checkTraffic warns of the users whom the change throttles or leaves unlimited. It reports whether it could evaluate
// every rule and every recorded caller.
func (r *ruleReport) checkTraffic(ctx context.Context, projected projectedChange) (isChecked bool) {
	const check = "the check for throttled users"
	if r.isAudienceMissing && r.change.Before == nil {
		return true // a nonexistent audience has no traffic
	}
	hidden, err := r.instance.FindEndpointsWithHiddenRules(ctx, projected.endpoint.Canonical)
	if r.warnIfSkipped(check, err) {
		return false
	}
	if len(hidden) > 0 {
		r.addOnce(newHiddenRuleWarning(projected.endpoint))
	}

	changes := []*limitChange{projected.limitChange}
	sources, err := readEvidence(ctx, r.instance, changes)
	if r.warnIfSkipped(check, err) {
		return false
	}
	result, err := analyzeImpact(ctx, r.instance, changes, sources)
	if r.warnIfSkipped(check, err) {
		return false
	}
	if projected.isReduction() {
		r.reductions = append(
			r.reductions,
			ruleReduction{projected, evaluation{impactAnalysis: result, evidence: sources}},
		)
	}
	isNew := r.isPlannedOn(projected) && r.change.startsEnforcing()
	counting := ratelimit.NewLimits(ratelimit.InterpretLeniently(projected.actualRules))
	switch rule := r.change.rule(); {
	case len(result.throttled) > 0:
		r.add(newThrottleWarning(r.formatSubject(), rule, result))
	case isNew && r.isEndpointMissing: // checkEndpoints has already warned
	case isNew && isUncounted(rule, counting, sources.mergeDemand(projected.limitChange)):
		r.add(newUnknownImpactWarning(fmt.Sprintf("%s on %s", rule.Audience, projected.endpoint.Canonical), rule.Limit))
	case !projected.reduced.IsEmpty():
		r.add(checkCoverage(r.formatSubject(), result.activeSpan)...)
	}
	if exclusions := sources.formatExclusions(changes); exclusions != "" {
		r.add(Finding{Summary: r.formatSubject() + " was reviewed without excluded traffic", Detail: exclusions})
	}
	r.add(newInactiveUserWarnings(r.formatSubject(), result.inactive)...)
	r.add(newRoleMatchingWarnings(r.formatSubject(), result.throttledByBroadRoles)...)

	if len(hidden) == 0 { // otherwise a hidden rule may become the effective rule
		unlimited, err := findNewlyUnlimited(ctx, r.instance, changes)
		r.warnIfSkipped(check, err)
		r.add(
			newUnlimitedWarnings(
				r.formatSubject()+" may leave",
				", unless another change in this plan adds one",
				unlimited,
			)...)
	}
	return len(hidden) == 0
}

// CheckDuplicates returns a warning if other active rules have the same endpoint and audience as rule. It reads only
// the rule cache.
func (r *Reviewer) CheckDuplicates(ctx context.Context, rule ratelimit.Rule) []Finding {
	result := &report{Reviewer: r}
	if rule.Audience.Kind != ratelimit.AllUsers && rule.Audience.ID == "" {
		return nil // the rule has no audience
	}
	others, err := r.instance.ListVisibleDuplicates(r.instance.WithFailFast(ctx), rule)
	result.warnIfSkipped("the check for duplicates", err)
	others = slices.DeleteFunc(others, func(other ratelimit.Rule) bool { return !other.Active })
	if len(others) > 0 {
		result.addOnce(newExistingDuplicateWarning(rule, others))
	}
	return result.findings
}

// CheckReplacement returns an error finding if rule cannot be created after the rule that it replaces is deleted.
// rule.ID is the sys_id of the replaced rule.
func (r *Reviewer) CheckReplacement(ctx context.Context, rule ratelimit.Rule) []Finding {
	if err := r.instance.CheckCreatePreconditions(r.instance.WithFailFast(ctx), rule); err != nil {
		return []Finding{newReplacementError(rule, err)}
	}
	return nil
}
