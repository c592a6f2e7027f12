package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// reportUnattributedDemand warns of the users whose demand under a deleted or hidden rule exceeds a limit that the
// change reduces. It omits the users who are already known to be throttled.
func (r *policyReport) reportUnattributedDemand(ctx context.Context, evaluated *evaluation) {
	const check = "the check of counts under deleted rules"
	demands, err := evaluated.evidence.readUnattributed(ctx, r.instance, r.limitChanges)
	demands = evaluated.evidence.history.Exclusions.Filter(demands)
	if r.warnIfSkipped(check, err) || len(demands) == 0 {
		return
	}
	isReported := map[string]bool{} // keyed by user sys_id
	for _, impact := range slices.Concat(evaluated.throttled, evaluated.inactive) {
		isReported[impact.peak.User.ID] = true
	}
	var candidates, atRisk []userImpact
	for _, c := range r.limitChanges {
		minLimit := c.after.MinLimit()
		for _, demand := range demands {
			if peak := demand.Peak(); peak.Requests > minLimit && !isReported[peak.User.ID] &&
				c.reduced.Includes(peak.User) {
				candidates = append(candidates, userImpact{change: c, peak: peak})
			}
		}
	}
	err = evaluateImpacts(ctx, r.instance, candidates, func(_ ratelimit.User, impact userImpact) {
		if impact.isThrottled() {
			atRisk = append(atRisk, impact)
		}
	})
	if r.warnIfSkipped(check, err) || len(atRisk) == 0 {
		return
	}

	sortByExcessDemand(atRisk)
	atRisk = slices.DeleteFunc(atRisk, func(impact userImpact) bool { // keeps each user's lowest limit
		isDuplicate := isReported[impact.peak.User.ID]
		isReported[impact.peak.User.ID] = true
		return isDuplicate
	})
	r.add(Finding{
		Summary: fmt.Sprintf(
			"%s may throttle %s with counts under a deleted rule", r.subject, textfmt.Pluralize(len(atRisk), "user"),
		),
		Detail: JoinParagraphs(
			"The rule that counted this traffic was deleted or is hidden, so its endpoint is unknown. If it was an "+
				"endpoint of this policy, the new limit is below the peak:",
			textfmt.FormatList(atRisk, maxListedRules, formatPeakAndLimit),
			"Ask each user's owner which endpoint they call. A servicenow_rate_limit_history records the endpoint "+
				"of each rule, so that the gate can attribute such traffic.",
		),
	})
}

// readUnattributed returns the demand under deleted or hidden rules. It makes no request if e.snapshots include it
// for every user whose limit changes reduce.
func (e evidence) readUnattributed(
	ctx context.Context, instance InstanceReader, changes []*limitChange,
) (usage.DemandByUser, error) {
	// A read that is filtered by user omits the users of an endpoint without counts.
	mayOmitUsers := slices.ContainsFunc(
		changes,
		func(c *limitChange) bool { return c.isReduction() && !c.mayHaveCounts },
	)
	sources := make([]usage.Demand, len(e.snapshots))
	for i, snapshot := range e.snapshots {
		if !snapshot.IncludesUnattributed || (mayOmitUsers && !snapshot.IsComplete) {
			return instance.GetUnattributedDemand(ctx)
		}
		sources[i] = usage.Demand{"": snapshot.Unattributed}
	}
	if len(sources) == 0 {
		return instance.GetUnattributedDemand(ctx)
	}
	return usage.MergeEndpointDemand("", sources...), nil
}
