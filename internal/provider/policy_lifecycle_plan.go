package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/nowlimits/terraform-provider-servicenow/internal/policy"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// ModifyPlan runs the checks and the gate. Terraform plans again during apply, so they run again on the current
// rules and traffic. It also compares the two plans, which is how adopted_rules stops an outdated one; no other
// planned value depends on the instance's rules.
func (r *policyLifecycle[M, P]) ModifyPlan(
	ctx context.Context,
	req resource.ModifyPlanRequest,
	resp *resource.ModifyPlanResponse,
) {
	var plan P
	diags, summary := &resp.Diagnostics, r.formatSummary("plan")
	if diags.Append(req.Plan.Get(ctx, &plan)...); diags.HasError() {
		return
	}
	prior, state := r.loadState(ctx, req.State, req.Private, summary, diags)
	change := policy.Change{State: state, Config: plan.toConfig()}
	if plan != nil {
		checkOwnershipIsKnown(plan.listOwnershipArguments(), diags)
		r.planAsUnchanged(plan, prior)
	}

	// Terraform plans a replacement twice: as an update, and then as a create with the old private state.
	_, hasPrivate := readPrivateState[policy.Private](ctx, req.Private, policyPrivateKey, diags)
	if prior == nil && hasPrivate {
		diags.AddError(r.formatSummary("replace"), "A replacement deletes the policy's rules and their counts, and "+
			"removes its limits until they are created again. Every change can be made in place, so apply without "+
			"-replace or replace_triggered_by.")
	}
	if !diags.HasError() {
		addError(diags, summary, policy.RecordPlan(ctx, r.conflicts, change))
	}

	// Either resource of a conflict can be the one that reports it, so an unchanged one also writes a verdict.
	if prior == nil || plan == nil || diags.HasError() || !hasEqualAttributes[M](plan, prior) {
		result := r.planChange(ctx, change, diags)
		r.recordVerdict(r.newReviewSubject(change), result.Verdict, diags)
		if plan != nil {
			plan.shared().setPlanned(result)
		}
	}
	if plan != nil {
		diags.Append(resp.Plan.Set(ctx, plan)...)
	}
}

// planAsUnchanged sets plan to the values that it has if no limit changes. prior may be nil.
func (r *policyLifecycle[M, P]) planAsUnchanged(plan, prior P) {
	shared := plan.shared()
	shared.Drift, shared.Instance = newDriftValue(nil), r.getPlannedInstance()
	if prior != nil {
		shared.EffectiveLimits, shared.AdoptedRules = prior.shared().EffectiveLimits, prior.shared().AdoptedRules
		plan.keepEquivalent(prior)
	}
}

// planChange reviews change, and adds the findings to diags.
func (r *policyLifecycle[M, P]) planChange(
	ctx context.Context, change policy.Change, diags *diag.Diagnostics,
) policy.PlanResult {
	result := policy.PlanResult{Verdict: review.Verdict{Outcome: review.NotEvaluated}}
	if r.isConfigured() {
		r.runOperation(ctx, diags, r.formatSummary("plan"), func(ctx context.Context) (err error) {
			result, err = r.policies.Plan(ctx, change)
			addFindings(diags, result.Findings...)
			return err
		})
	} else if change.Config != nil && !diags.HasError() {
		addFindings(diags, review.NewUnknownPolicyWarning())
	}
	return result
}

// checkOwnershipIsKnown rejects a plan in which any of arguments is unknown. Otherwise the apply could delete
// another policy's rules, and reduce a limit without the gate.
func checkOwnershipIsKnown(arguments map[string]attr.Value, diags *diag.Diagnostics) {
	for name, value := range arguments {
		if isPartlyUnknown(value) {
			diags.AddAttributeError(path.Root(name), "Invalid "+name, fmt.Sprintf("A policy's %s must be known in the "+
				"plan, as the keys of for_each must, and these are not known until apply. Remove that dependency, or "+
				"first apply it with -target.", name))
		}
	}
}

func (*policyLifecycle[M, P]) newReviewSubject(change policy.Change) reviewSubject {
	return reviewSubject{
		resourceType: providerType + P(nil).typeSuffix(),
		hasState:     change.State != nil, hasPlan: change.Config != nil, endpoints: change.Endpoints(),
	}
}
