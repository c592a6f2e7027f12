package review

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// formatPolicySubject returns the subject of a summary about c. It names the endpoints that c writes on or, if there
// are none, all of them. Terraform merges warnings with equal summaries, so it must differ between policies.
func formatPolicySubject(c reconcile.PolicyChange) string {
	var endpoints []ratelimit.Endpoint
	for change := range c.All() {
		if len(change.Writes) > 0 {
			endpoints = append(endpoints, change.Endpoint)
		}
	}
	if len(endpoints) == 0 {
		endpoints = c.Endpoints()
	}
	subject, preposition := "policy", " for "
	if c.IsUserPolicy() {
		subject, preposition = "user policy for "+ratelimit.LabelOf(c.User().Principal), " on "
	}
	if len(endpoints) > 0 {
		subject += preposition + reconcile.FormatEndpoints(endpoints)
	}
	if c.IsDestroy {
		return "Removing the " + subject
	}
	return "The " + subject
}

// taintedPolicyHint is added to every create, because a provider cannot distinguish a new policy from the replacement
// of a tainted one.
const taintedPolicyHint = "If this plan replaces a tainted policy, run terraform untaint first. " +
	"A replacement first deletes the rules and their counts."

// CheckAdoption returns a warning if c adopts existing rules. c must have passed validation.
func CheckAdoption(c reconcile.PolicyChange) []Finding {
	rules := c.AdoptedRules()
	if len(rules) == 0 {
		return nil
	}
	detail := "These rules match the configuration, so their limits are not written. This policy will update and " +
		"delete them, so make sure that no other resource manages them:\n\n" +
		textfmt.FormatList(rules, maxExamples, formatRule)
	detail = JoinParagraphs(detail, "If they come from another workspace or provider alias, remove the old resource "+
		"from its state with a removed block or, in one workspace, a moved block. Destroying it would delete these "+
		"rules.")
	detail = JoinParagraphs(detail, `If one of them is deleted before the apply, Terraform stops with "inconsistent `+
		`final plan" for adopted_rules. Plan again in that case.`)
	if c.IsCreate {
		detail = JoinParagraphs(detail, taintedPolicyHint)
	}
	summary := fmt.Sprintf("%s adopts %s", formatPolicySubject(c), textfmt.Pluralize(len(rules), "existing rule"))
	return []Finding{{Summary: summary, Detail: detail}}
}

// NewUnknownPolicyWarning returns the warning for a policy whose arguments are unknown until apply.
func NewUnknownPolicyWarning() Finding {
	return Finding{
		Summary: "The gate cannot evaluate a policy with unknown values yet",
		Detail: "Some of its arguments are unknown until apply. The gate runs during apply, before this policy " +
			"writes any rule.",
	}
}

// CheckPolicyEndpoints returns a warning for each table or route in added that does not exist.
func (r *Reviewer) CheckPolicyEndpoints(ctx context.Context, added []ratelimit.Endpoint) []Finding {
	result := &report{Reviewer: r}
	result.checkEndpoints(r.instance.WithFailFast(ctx), "This policy", added)
	return result.findings
}

// ReviewPolicy runs the gate and the advisory checks on change. Only the gate returns errors.
func (r *Reviewer) ReviewPolicy(
	ctx context.Context,
	change reconcile.PolicyChange,
	gate GateConfig,
) ([]Finding, Verdict) {
	review := r.newPolicyReport(change, gate)
	verdict := review.runGate(ctx)
	review.reportInactiveRules()
	review.reportShadowedLimits()
	review.reportObsoleteAcceptances()

	ctx = r.instance.WithFailFast(ctx)
	unlimited, err := findNewlyUnlimited(ctx, r.instance, review.limitChanges)
	review.warnIfSkipped("the check for users left with no limit", err)
	review.add(newUnlimitedWarnings(review.subject+" leaves", "", unlimited)...)

	reductions, err := findCallerReductions(ctx, r.instance, review.limitChanges)
	review.warnIfSkipped("the check on Terraform's own user", err)
	review.add(newCallerLimitWarnings(review.subject, reductions)...)
	return review.findings, verdict
}

// RunGate runs the gate without the advisory checks, and returns only the errors.
func (r *Reviewer) RunGate(ctx context.Context, change reconcile.PolicyChange, gate GateConfig) ([]Finding, Verdict) {
	review := r.newPolicyReport(change, gate)
	if review.gate.WarnOnly {
		return nil, Verdict{Outcome: NotEvaluated}
	}
	verdict := review.runGate(ctx)
	return slices.DeleteFunc(review.findings, func(finding Finding) bool { return !finding.IsError }), verdict
}

func (r *Reviewer) newPolicyReport(change reconcile.PolicyChange, gate GateConfig) *policyReport {
	gate.WarnOnly = gate.WarnOnly || change.IsDestroy // a destroy has no configuration to accept anything in
	if change.IsImport {
		gate.AppliedAccepted = gate.Accepted
	}
	if change.IsUserPolicy() {
		gate.Accepted, gate.AppliedAccepted = keyByUser(gate.Accepted, change), keyByUser(gate.AppliedAccepted, change)
	}
	review := &policyReport{
		Reviewer: r, change: change, gate: gate, subject: formatPolicySubject(change),
		acceptances: newAcceptances(gate), endpointChanges: map[string]reconcile.EndpointChange{},
	}
	for endpointChange := range change.All() {
		if len(endpointChange.Writes) == 0 {
			continue
		}
		review.endpointChanges[endpointChange.Endpoint.Canonical] = endpointChange
		if c := newPolicyLimitChange(endpointChange); !c.reduced.IsEmpty() || !c.newlyUnlimited.IsEmpty() {
			review.limitChanges = append(review.limitChanges, c)
		}
	}
	return review
}

// policyReport is the review of one policy's change.
type policyReport struct {
	report
	change      reconcile.PolicyChange
	gate        GateConfig
	subject     string
	acceptances acceptances
	// endpointChanges holds the endpoints that have a write, by canonical endpoint.
	endpointChanges map[string]reconcile.EndpointChange
	// limitChanges holds the endpoints on which a limit can decrease or be removed.
	limitChanges []*limitChange
}

// listEndpointChanges returns the values of r.endpointChanges, sorted by endpoint.
func (r *policyReport) listEndpointChanges() []reconcile.EndpointChange {
	return slices.SortedFunc(maps.Values(r.endpointChanges), func(a, b reconcile.EndpointChange) int {
		return strings.Compare(a.Endpoint.Canonical, b.Endpoint.Canonical)
	})
}

func newPolicyLimitChange(change reconcile.EndpointChange) *limitChange {
	return newLimitChange(change.Endpoint, change.Actual, change.PlannedRules(), len(change.Actual) > 0)
}

// CheckAbandonedRules returns a warning that lists the rules which c leaves on the endpoints that it releases.
func CheckAbandonedRules(c reconcile.PolicyChange) []Finding {
	var rules []ratelimit.Rule
	for change := range c.All() {
		rules = append(rules, change.Abandoned...)
	}
	if len(rules) == 0 {
		return nil
	}
	return []Finding{{
		Summary: fmt.Sprintf("%s leaves %s that it did not apply", formatPolicySubject(c),
			textfmt.Pluralize(len(rules), "rule")),
		Detail: JoinParagraphs("On an endpoint that it releases, a policy deletes only the rules that it applied. "+
			"These rules were added or edited outside it, and stay on the instance. Delete them there if they are "+
			"no longer needed:", FormatRules(rules)),
	}}
}

// inactiveRuleHint lists the options for an inactive rule that a policy would delete.
const inactiveRuleHint = "An inactive rule is not enforced, and a policy cannot declare one. To keep it unchanged, " +
	"list its user in unmanaged_users. To activate it, add its limit to the policy."

// reportInactiveRules adds a warning that lists the inactive rules that the change deletes from its planned endpoints.
func (r *policyReport) reportInactiveRules() {
	var rules []ratelimit.Rule
	for _, change := range r.listEndpointChanges() {
		for _, write := range change.Writes {
			if write.Desired == nil && !write.Actual.Active {
				rules = append(rules, *write.Actual)
			}
		}
	}
	if len(rules) > 0 {
		r.add(Finding{
			Summary: fmt.Sprintf("%s deletes %s", r.subject, textfmt.Pluralize(len(rules), "inactive rule")),
			Detail:  JoinParagraphs(textfmt.FormatList(rules, maxExamples, formatRule), inactiveRuleHint),
		})
	}
}

// reportShadowedLimits adds a warning that lists the changed limits that an override takes precedence over.
func (r *policyReport) reportShadowedLimits() {
	shadowed := r.change.FindShadowedLimits()
	if len(shadowed) == 0 {
		return
	}
	var endpoints []ratelimit.Endpoint
	for _, limit := range shadowed {
		endpoints = append(endpoints, limit.Endpoint)
	}
	list := textfmt.FormatList(shadowed, maxListedRules, func(s reconcile.ShadowedLimit) string {
		return fmt.Sprintf("%s on %s stays at %d, not %d",
			s.Changed.Audience, s.Endpoint.Canonical, s.Effective, s.Changed.Requests)
	})
	r.add(Finding{
		Summary: "An override shadows a changed limit on " + reconcile.FormatEndpoints(slices.Compact(endpoints)),
		Detail: JoinParagraphs("An entry of overrides takes precedence, so this change has no effect here:", list,
			"To change those limits too, edit or remove the override."),
	})
}
