package reconcile

import (
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// findChangedSincePlan returns the rules that writes would update or delete, and that have changed since the plan.
// atPlan and current are the endpoint's drift at those two times.
func findChangedSincePlan(writes []Difference, atPlan, current []Drift) []ratelimit.Rule {
	wasInPlan, isCurrent, byRuleID := map[Drift]bool{}, map[Drift]bool{}, map[string]Drift{}
	for _, drift := range atPlan {
		wasInPlan[drift] = true
	}
	for _, drift := range current {
		isCurrent[drift], byRuleID[drift.RuleID] = true, drift
	}
	// Reverting drift after the plan edits or adds a rule, which then shows no drift.
	wasReverted := slices.ContainsFunc(atPlan, func(drift Drift) bool {
		return !isCurrent[drift] && drift.Problem != Extra && drift.Problem != Duplicate
	})

	var rules []ratelimit.Rule
	for _, write := range writes {
		if write.Actual == nil {
			continue
		}
		drift, hasDrifted := byRuleID[write.Actual.ID]
		if (hasDrifted && !wasInPlan[drift]) || (!hasDrifted && wasReverted) {
			rules = append(rules, *write.Actual)
		}
	}
	return rules
}

// StalePlanError reports rules that have changed since the plan.
type StalePlanError struct{ Rules []ratelimit.Rule }

func (*StalePlanError) Error() string {
	return "the instance has changed since the plan, so this apply stopped before it wrote these rules"
}

// CheckPlanIsCurrent returns a [*StalePlanError] if c would update or delete a rule that has changed since the
// plan, or recreate one that has been deleted since.
func (c PolicyChange) CheckPlanIsCurrent() error {
	atPlan := map[string][]Drift{}
	for _, drift := range c.DriftAtPlan {
		atPlan[drift.Endpoint] = append(atPlan[drift.Endpoint], drift)
	}
	var rules []ratelimit.Rule
	for _, endpoint := range c.Applied.Endpoints {
		writes, current := c.On(endpoint).Writes, c.DriftOn(endpoint)
		rules = append(rules, findChangedSincePlan(writes, atPlan[endpoint.Canonical], current)...)
		rules = append(rules, c.findDeletedSincePlan(endpoint, writes, atPlan[endpoint.Canonical], current)...)
	}
	if len(rules) > 0 {
		return &StalePlanError{Rules: rules}
	}
	return nil
}

// findDeletedSincePlan returns the rules that writes would create, and that existed at the time of the plan.
func (c PolicyChange) findDeletedSincePlan(
	endpoint ratelimit.Endpoint,
	writes []Difference,
	atPlan, current []Drift,
) []ratelimit.Rule {
	// An endpoint's missing rules share one entry, so if that has changed, any of them may be the cause.
	hasNewMissing := slices.ContainsFunc(current, func(drift Drift) bool {
		return drift.Problem == Missing && !slices.Contains(atPlan, drift)
	})
	actual, isDeleted := ratelimit.RulesByID(c.Actual[endpoint.Canonical]), map[string]bool{}
	for _, drift := range atPlan {
		if _, exists := actual[drift.RuleID]; drift.Problem != Missing && !exists {
			isDeleted[drift.Audience] = true
		}
	}
	applied := ratelimit.NewLimits(c.Applied.RulesOn(endpoint))
	var rules []ratelimit.Rule
	for _, write := range writes {
		if write.Problem == Missing &&
			(isDeleted[write.Desired.Audience.String()] || (hasNewMissing && applied.Has(write.Desired.Audience))) {
			rules = append(rules, *write.Desired)
		}
	}
	return rules
}

// FindConcurrentChanges returns the managed rules that have been added, edited or deleted by another writer
// between c and current, a later view of the same endpoint. The desired rule of each create in c must have its
// name. isCompleted is the set of c.Writes that succeeded before current was read.
func (c EndpointChange) FindConcurrentChanges(
	current EndpointChange,
	isCompleted map[Difference]bool,
) []ratelimit.Rule {
	var changed []ratelimit.Rule
	actual, unexplained := ratelimit.RulesByID(current.Actual), ratelimit.RulesByID(current.Managed)
	unwritten, byAudience := ratelimit.RulesByID(c.Managed), map[ratelimit.Audience][]ratelimit.Rule{}
	for _, rule := range current.Managed {
		byAudience[rule.Audience.Key()] = append(byAudience[rule.Audience.Key()], rule)
	}

	for _, write := range c.Writes {
		isExpected := false
		if write.Actual == nil {
			isExpected = !isCompleted[write]
			for _, rule := range byAudience[write.Desired.Audience.Key()] {
				if rule.IsEquivalent(*write.Desired) && strings.HasPrefix(write.Desired.Name, rule.Name) {
					isExpected = true
					delete(unexplained, rule.ID)
				}
			}
		} else {
			rule, isManaged := unexplained[write.Actual.ID]
			_, exists := actual[write.Actual.ID]
			isAsBefore := isManaged && !isCompleted[write] && rule.IsEquivalent(*write.Actual) &&
				HasMarker(rule) == HasMarker(*write.Actual)
			isAsDesired := isManaged && write.Desired != nil && rule.IsEquivalent(*write.Desired)
			isExpected = isAsBefore || isAsDesired || (write.Desired == nil && !exists)
			delete(unexplained, write.Actual.ID)
			delete(unwritten, write.Actual.ID)
		}
		if !isExpected {
			changed = append(changed, findCurrent(*write.Rule(), actual))
		}
	}
	for id, before := range unwritten {
		if !unexplained[id].IsEquivalent(before) {
			changed = append(changed, findCurrent(before, actual))
		}
		delete(unexplained, id)
	}
	return slices.SortedFunc(slices.Values(slices.AppendSeq(changed, maps.Values(unexplained))), ratelimit.CompareRules)
}

// findCurrent returns the version of rule in actual, or rule without its sys_id if it has been deleted.
func findCurrent(rule ratelimit.Rule, actual map[string]ratelimit.Rule) ratelimit.Rule {
	if current, exists := actual[rule.ID]; exists {
		return current
	}
	rule.ID = ""
	return rule
}
