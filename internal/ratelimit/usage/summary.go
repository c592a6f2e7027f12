// Package usage computes demand, evidence and limit sizes from counts and violations. It does no I/O.
package usage

import (
	"cmp"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Summary summarizes the traffic of one rule or one caller.
type Summary struct {
	// Peak is the highest count. For hours whose counts were cleared, the history's demand is used.
	Peak       Peak
	PeakDemand int64
	// SizingDemand is PeakDemand without the excluded days.
	SizingDemand int64
	Violations   int64
	LastSeen     time.Time

	// hasUnknownViolationHours is set if an hour with violations has neither a count nor a known limit.
	hasUnknownViolationHours bool
	historicalDemand         int64
}

// MayUnderstateDemand reports whether SizingDemand omits the accepted requests of an hour with violations.
func (u Summary) MayUnderstateDemand() bool {
	return u.hasUnknownViolationHours && u.historicalDemand < u.SizingDemand
}

// addCount updates u.Peak with count. Ties go to the earlier hour, then to the first user by name.
func (u *Summary) addCount(count Peak) {
	order := cmp.Compare(u.Peak.Requests, count.Requests)
	if order == 0 {
		order = cmp.Or(count.Hour.Compare(u.Peak.Hour), ratelimit.ComparePrincipals(count.User, u.Peak.User))
	}
	if order < 0 && count.Requests > 0 {
		u.Peak = count
	}
}

func (u *Summary) addDemand(demand UserDemand, exclusions Exclusions) {
	u.PeakDemand = max(u.PeakDemand, demand.Peak().Requests)
	u.SizingDemand = max(u.SizingDemand, exclusions.FilterUser(demand).Peak().Requests)
	u.LastSeen = maxTime(u.LastSeen, demand.ActiveHours().Last)
}

// addHistoricalDemand merges demand into u. oldestCount is the earliest hour with a count, or the zero time.
func (u *Summary) addHistoricalDemand(demand UserDemand, exclusions Exclusions, oldestCount time.Time) {
	u.addDemand(demand, exclusions)
	u.historicalDemand = max(u.historicalDemand, exclusions.FilterUser(demand).Peak().Requests)
	if peak := demand.Peak(); oldestCount.IsZero() || peak.Hour.Before(oldestCount) {
		u.addCount(peak)
	}
}

// OldestCountHour returns the earliest hour that has a count, or the zero time.
func (t Traffic) OldestCountHour() time.Time {
	if hours := t.Counts.Hours(); len(hours) > 0 {
		return hours[0]
	}
	return time.Time{}
}

// addUsage adds the demand and violations of each group and user to the Summary that getSummary returns.
func (t Traffic) addUsage(
	getGroup groupFunc,
	getSummary func(group string, user ratelimit.Principal) *Summary,
) {
	for group, demand := range t.computeDemand(getGroup).All() {
		getSummary(group, demand.User).addDemand(demand, t.exclusions)
	}
	for _, total := range t.ViolationTotals {
		getSummary(getGroup(total.RuleID, total.Range.Last), total.User).Violations += total.Count
	}
	for _, total := range t.listViolationsWithoutCounts() {
		isExcluded := t.exclusions.Contains(total.User.ID, DateOf(total.Range.Last))
		if !isExcluded && t.wasSavedAfter(total.RuleID, total.Range.Last) {
			getSummary(getGroup(total.RuleID, total.Range.Last), total.User).hasUnknownViolationHours = true
		}
	}
}

// SummarizeByRule returns the Summary of t and history for each rule, by sys_id.
func (t Traffic) SummarizeByRule(history ...HistoricalDemand) map[string]*Summary {
	byRule := map[string]*Summary{}
	getSummary := func(ruleID string, _ ratelimit.Principal) *Summary {
		if byRule[ruleID] == nil {
			byRule[ruleID] = &Summary{}
		}
		return byRule[ruleID]
	}
	for count := range t.Counts.All() {
		peak := Peak{User: count.User, Hour: count.Hour, Requests: count.Requests}
		getSummary(count.RuleID, count.User).addCount(peak)
	}
	t.addUsage(func(ruleID string, _ time.Time) string { return ruleID }, getSummary)
	oldestCount := t.OldestCountHour()
	for _, historical := range history {
		summary := getSummary(historical.RuleID, historical.User)
		summary.addHistoricalDemand(historical.UserDemand, t.exclusions, oldestCount)
		summary.Violations += historical.Violations - historical.visibleViolations
	}
	return byRule
}
