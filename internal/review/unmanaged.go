package review

import (
	"context"
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// reportFallbackLimits warns of unmanaged users whom the reduction would throttle if their single-user rule were
// deleted. The policy does not manage that rule, so it can be deleted at any time.
func (r *policyReport) reportFallbackLimits(ctx context.Context, sources evidence) {
	var candidates, throttled []userImpact
	for _, c := range r.limitChanges {
		change := r.endpointChanges[c.endpoint.Canonical]
		if len(change.Unmanaged) == 0 || len(change.Desired) == 0 || !c.reduced.Unbounded {
			continue
		}
		fallback := newLimitChange(c.endpoint, change.Managed, change.Desired, true)
		unmanagedLimits := ratelimit.NewLimits(change.Unmanaged)
		for _, demand := range sources.mergeDemand(c) {
			if unmanagedLimits.Has(ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: demand.User}) {
				candidates = append(candidates, userImpact{change: fallback, peak: demand.Peak()})
			}
		}
	}
	err := evaluateImpacts(ctx, r.instance, candidates, func(_ ratelimit.User, evaluated userImpact) {
		if evaluated.isThrottled() {
			throttled = append(throttled, evaluated)
		}
	})
	if r.warnIfSkipped("the check of unmanaged users", err) || len(throttled) == 0 {
		return
	}
	sortByExcessDemand(throttled)
	r.add(Finding{
		Summary: fmt.Sprintf(
			"%s reduces the fallback limit of %s",
			r.subject,
			textfmt.Pluralize(countUsers(throttled), "unmanaged user"),
		),
		Detail: JoinParagraphs(
			"Their single-user rules take precedence, so they are not throttled now. If those rules are deleted, "+
				"they fall back to a limit that this change reduces to below their peak:",
			newImpactTable(throttled, maxExamples,
				newLabeler(throttled)).String(),
		),
	})
}

// CheckUnverifiableRules returns a warning, once per run, for the rules whose user cannot be compared with
// unmanaged_users.
func (r *Reviewer) CheckUnverifiableRules(change reconcile.PolicyChange) []Finding {
	result := &report{Reviewer: r}
	if rules := change.UnverifiableRules(); len(rules) > 0 {
		result.addOnce(Finding{
			Summary: fmt.Sprintf(
				"%s treats %s with an unknown user name as unmanaged",
				formatPolicySubject(change),
				textfmt.Pluralize(len(rules), "rule"),
			),
			Detail: JoinParagraphs(
				"The user name of each rule is empty or unreadable, so unmanaged_users may match it:",
				textfmt.FormatList(rules, maxExamples, formatRule),
				"Add the user's sys_id to users or to unmanaged_users, or delete the rule on the instance.",
			),
		})
	}
	return result.findings
}
