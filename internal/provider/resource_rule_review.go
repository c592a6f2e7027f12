package provider

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// reviewRule adds the findings for change to diags. It returns the verdict, or nil if the review file needs no line.
// state is nil for a create, and plan is nil for a delete.
func (r *ruleResource) reviewRule(
	ctx context.Context, change review.RuleChange, state, plan *ruleResourceModel, private rulePrivateState,
	diags *diag.Diagnostics,
) *review.Verdict {
	isKnown := plan == nil || plan.hasKnownPrecedenceInputs()
	// Terraform plans a replacement twice, and shows only the warnings of the first plan.
	isReplacementCreate := state == nil && private.ID != ""
	verdict := &review.Verdict{Outcome: review.NotEvaluated}
	if isKnown && !isReplacementCreate {
		verdict.Changes = change.ListLimitChanges()
	}

	if r.planReview && !diags.HasError() {
		findings := checkCountReset(state, plan, private)
		switch {
		case isReplacementCreate:
			replacement := plan.toRule()
			replacement.ID = private.ID
			findings = r.reviewer.CheckReplacement(ctx, replacement)
		case !isKnown:
			findings = append(findings, review.NewUnknownRuleWarning())
		case r.reviewFile == "":
			findings = append(findings, r.reviewer.ReviewRule(ctx, change)...)
		default:
			var ruleFindings []review.Finding
			ruleFindings, verdict = r.reviewer.EvaluateRule(ctx, change)
			findings = append(findings, ruleFindings...)
		}
		addFindings(diags, findings...)
		r.addReadWarnings(diags)
	}
	if isReplacementCreate && !diags.HasError() {
		return nil
	}
	return verdict
}

// checkCountReset returns a warning if an update resets the rule's counts, or has a reset_trigger that does not.
func checkCountReset(state, plan *ruleResourceModel, private rulePrivateState) []review.Finding {
	if state == nil || plan == nil {
		return nil
	}
	isLimitChanged := !plan.RequestsPerHour.Equal(state.RequestsPerHour)
	switch hasNewTrigger := hasNewResetTrigger(*state, *plan); {
	case isLimitChanged, hasNewTrigger && !private.Imported:
		return []review.Finding{review.NewCountResetWarning(state.toRule())}
	case hasNewTrigger:
		return []review.Finding{review.NewInitialTriggerWarning()}
	default:
		return nil
	}
}

func newRuleReviewSubject(change review.RuleChange) reviewSubject {
	subject := reviewSubject{resourceType: ruleType, hasState: change.Before != nil, hasPlan: change.After != nil}
	for _, rule := range []*ratelimit.Rule{change.Before, change.After} {
		if rule != nil && rule.Endpoint.Canonical != "" { // empty if unknown
			subject.endpoints = append(subject.endpoints, rule.Endpoint)
		}
	}
	subject.endpoints = slices.Compact(subject.endpoints)
	return subject
}
