package review

import (
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

const taintedRuleHint = "If that rule is tainted and this plan replaces it, no action is required."

func newThrottleWarning(subject string, rule ratelimit.Rule, analysis impactAnalysis) Finding {
	list := textfmt.FormatList(analysis.throttled, maxExamples, func(e userImpact) string {
		line := fmt.Sprintf("%s, limit %d", formatPeak(e), e.newLimit())
		if !e.after.IsSame(rule) {
			line += fmt.Sprintf(" from %q", e.after.Name)
		}
		return line
	})
	return Finding{
		Summary: fmt.Sprintf("%s may throttle %s", subject, textfmt.Pluralize(countUsers(analysis.throttled), "user")),
		Detail: fmt.Sprintf("Recorded hourly traffic on %s exceeds the limit that this change sets:\n\n%s\n\n%s "+
			"Another rule in this same plan may increase these users' limits, but each rule resource is reviewed "+
			"separately. A policy evaluates all of an endpoint's rules together.",
			analysis.throttled[0].change.endpoint.Canonical, list, formatCoverage(analysis.activeSpan)),
	}
}

func newHiddenRuleWarning(endpoint ratelimit.Endpoint) Finding {
	return Finding{
		Summary: fmt.Sprintf("Unable to determine the impact because a rule on %s is hidden", endpoint.Canonical),
		Detail: "An ACL hides a rule on this endpoint from this account. That rule may become the effective rule " +
			"for some users and throttle them, and the plan cannot determine which. Grant the account read access " +
			"to it.",
	}
}

func newNameConflictWarning(other ratelimit.Rule) Finding {
	return Finding{
		Summary: fmt.Sprintf("The name %q is already used", other.Name),
		Detail: fmt.Sprintf("The instance already has rule %s on %s. %s Otherwise a new rule cannot have its name, "+
			"and the instance may reject a rename. Choose another name or, if nothing manages that rule, import it.",
			other, other.Endpoint.Canonical, taintedRuleHint),
	}
}

func newPlannedDuplicateWarning(rule, other ratelimit.Rule) Finding {
	if other.ConflictsWith(rule) {
		return Finding{
			Summary: fmt.Sprintf("The instance would reject rule %q", rule.Name),
			Detail: fmt.Sprintf("An endpoint can have only one all-users rule, active or not, and %s already has %s. "+
				"%s Otherwise change that rule instead, or remove it first.", rule.Endpoint.Canonical, other,
				taintedRuleHint),
		}
	}
	return Finding{
		Summary: fmt.Sprintf("Rule %q is redundant", rule.Name),
		Detail: fmt.Sprintf("Rule %s is also for %s on %s. At most one of them takes effect, and the instance may "+
			"reject the second. %s", other, rule.Audience, rule.Endpoint.Canonical, taintedRuleHint),
	}
}

func newExistingDuplicateWarning(rule ratelimit.Rule, others []ratelimit.Rule) Finding {
	list := textfmt.FormatList(others, maxExamples, func(other ratelimit.Rule) string {
		return fmt.Sprintf("%s, limit %d%s", other, other.Limit, formatAudit(other.Audit))
	})
	return Finding{
		Summary: fmt.Sprintf("Rule %s has a duplicate", rule),
		Detail: fmt.Sprintf("The instance has more than one rule for %s on %s, so this rule's limit may not be the "+
			"effective limit:\n\n%s\n\nDelete the other rule, or remove this one from the configuration.",
			rule.Audience, rule.Endpoint.Canonical, list),
	}
}

func formatAudit(audit ratelimit.Audit) string {
	var text string
	if audit.UpdatedBy != "" {
		text += fmt.Sprintf(" by %q", audit.UpdatedBy)
	}
	if !audit.UpdatedAt.IsZero() {
		text += " at " + textfmt.FormatTime(audit.UpdatedAt)
	}
	if text == "" {
		return ""
	}
	return ", last changed" + text
}

func newReplacementError(rule ratelimit.Rule, cause error) Finding {
	return Finding{
		Summary: "Unable to replace rate limit rule",
		Cause:   cause,
		Detail: fmt.Sprintf("This create can succeed only by deleting rule %s first, as a replacement does, and "+
			"it could not be created again. Every change can be made in place. If the rule is tainted, run "+
			"terraform untaint.", rule),
		IsError: true,
	}
}

// NewCountResetWarning returns the warning that changing rule's limit, or resetting it, deletes the current hour's
// counts.
func NewCountResetWarning(rule ratelimit.Rule) Finding {
	return Finding{
		Summary: "This change resets the current hour's counts",
		Detail: fmt.Sprintf("The instance will set the current hour's counts for %q to 0 and delete the current "+
			"hour's violations.",
			rule.Name),
	}
}

// NewInitialTriggerWarning returns the warning that the first reset_trigger after an import does not reset the counts.
func NewInitialTriggerWarning() Finding {
	return Finding{
		Summary: "This reset_trigger is only recorded",
		Detail:  "The first value after an import does not trigger a reset. Change it again to reset the counts.",
	}
}

// NewUnknownRuleWarning returns the warning for a rule whose arguments are unknown until apply.
func NewUnknownRuleWarning() Finding {
	return Finding{
		Summary: "Plan review skipped a rule with unknown values",
		Detail: "Its endpoint, limit or audience is unknown until apply, so the plan cannot determine which users " +
			"it would throttle.",
	}
}
