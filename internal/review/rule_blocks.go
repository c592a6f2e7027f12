package review

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// checkEmergencyBlocks warns if the change increases a blocked user's effective limit on the endpoint of projected. It
// makes no request unless the rule has drifted so that a limit is below the applied one.
func (r *ruleReport) checkEmergencyBlocks(ctx context.Context, projected projectedChange) {
	if r.change.Applied == nil {
		return
	}
	// Only this resource's applied rule is known, so every other rule counts as applied.
	applied := slices.DeleteFunc(slices.Clone(projected.priorRules), func(rule ratelimit.Rule) bool {
		return r.change.Before != nil && r.change.Before.IsSame(rule)
	})
	if r.change.Applied.Endpoint.Canonical == projected.endpoint.Canonical {
		applied = append(applied, *r.change.Applied)
	}
	candidate := newBlockCandidate(projected.limitChange, applied, projected.plannedRules)
	if candidate.users.IsEmpty() {
		return
	}

	actual := reconcile.RulesByEndpoint{projected.endpoint.Canonical: projected.actualRules}
	ended, err := findEndedBlocks(ctx, r.instance, []blockCandidate{candidate}, actual)
	r.warnIfSkipped("the check for emergency blocks", err)
	if len(ended.implicit) > 0 {
		r.add(Finding{
			Summary: r.formatSubject() + " ends an emergency block",
			Detail: JoinParagraphs(formatBlockedUsers(ended.implicit),
				"To keep the block, change the configuration to match the instance before you apply."),
		})
	}
	if len(ended.explicit) > 0 {
		r.add(newExplicitBlockWarning(r.formatSubject(), ended.explicit))
	}
	r.blocks = append(r.blocks, newBlocks(slices.Concat(ended.implicit, ended.explicit))...)
}
