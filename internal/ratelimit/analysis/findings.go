package analysis

import (
	"cmp"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// Finding is a reason why a caller needs attention. A lower value is more urgent.
type Finding int

// Values of Finding.
const (
	// Rejected means that the caller has violations in the last RecentDays.
	Rejected Finding = iota
	// NearLimit means that the caller is not Rejected, and its peak exceeds NearLimitPercent of its limit.
	NearLimit
	// ReachingLimit means that the caller's trend reaches its limit within ProjectionDays.
	ReachingLimit
	// OversizedLimit means that the limit exceeds OversizeFactor times the peak of every caller that has it.
	OversizedLimit
	// FindingCount is the number of findings.
	FindingCount
)

// Thresholds of the findings.
const (
	RecentDays       = 7
	NearLimitPercent = 80
	ProjectionDays   = 90
	OversizeFactor   = 4
)

// listFindings returns the findings of c in a period that ends on last. c.Trend must be set.
func (c *Caller) listFindings(last usage.Date) []Finding {
	var findings []Finding
	if c.SumRecentViolations(last) > 0 {
		findings = append(findings, Rejected)
	} else if c.IsNearLimit(c.SizingPeak) {
		findings = append(findings, NearLimit)
	}
	if date, isReached := c.ProjectLimitDate(); isReached && date <= last+ProjectionDays {
		findings = append(findings, ReachingLimit)
	}
	isOversized := c.LimitCallerCount > 0 && c.SizingPeak.Requests > 0 && c.Utilization()*OversizeFactor < 1
	if isOversized && len(findings) == 0 {
		findings = append(findings, OversizedLimit)
	}
	return findings
}

// SumRecentViolations returns the violations in the RecentDays that end on last.
func (c *Caller) SumRecentViolations(last usage.Date) int64 {
	return c.SumViolations(last - RecentDays + 1)
}

// IsNearLimit reports whether entry is not excluded and exceeds NearLimitPercent of the last recorded limit.
func (c *Caller) IsNearLimit(entry usage.DailyEntry) bool {
	limit, isLimited := c.Limit()
	return isLimited && entry.Requests > limit*NearLimitPercent/100 && !c.IsExcluded(entry.Date())
}

// HasFinding reports whether finding applies to c.
func (c *Caller) HasFinding(finding Finding) bool { return slices.Contains(c.Findings, finding) }

// ListByFinding returns the callers that have finding, with the most severe first.
func (s Selection) ListByFinding(finding Finding) []*Caller {
	callers := slices.DeleteFunc(slices.Clone(s.Callers), func(c *Caller) bool { return !c.HasFinding(finding) })
	slices.SortStableFunc(callers, func(a, b *Caller) int {
		return cmp.Compare(s.computeSeverity(b, finding), s.computeSeverity(a, finding))
	})
	return callers
}

// computeSeverity returns a value by which the callers with finding are ordered.
func (s Selection) computeSeverity(c *Caller, finding Finding) float64 {
	switch finding {
	case Rejected:
		return float64(c.SumRecentViolations(s.LastDate()))
	case ReachingLimit:
		date, _ := c.ProjectLimitDate()
		return -float64(date)
	case OversizedLimit:
		return -c.Utilization()
	default:
		return c.Utilization()
	}
}

// RankCallers returns every caller, ordered by its most urgent finding and that finding's severity. The callers without
// a finding follow, by descending violations and utilization.
func (s Selection) RankCallers() []*Caller {
	ranked := make([]*Caller, 0, len(s.Callers))
	for finding := range FindingCount {
		isRanked := func(c *Caller) bool { return c.Findings[0] < finding }
		ranked = append(ranked, slices.DeleteFunc(s.ListByFinding(finding), isRanked)...)
	}
	violations := map[*Caller]int64{}
	var others []*Caller
	for _, c := range s.Callers {
		if len(c.Findings) == 0 {
			others, violations[c] = append(others, c), c.SumViolations(0)
		}
	}
	slices.SortStableFunc(others, func(a, b *Caller) int {
		return cmp.Or(
			cmp.Compare(violations[b], violations[a]),
			cmp.Compare(b.Utilization(), a.Utilization()),
			cmp.Compare(b.SizingPeak.Requests, a.SizingPeak.Requests),
		)
	})
	return append(ranked, others...)
}

func compareByDescendingPeak(a, b *Caller) int {
	return cmp.Or(cmp.Compare(b.SizingPeak.Requests, a.SizingPeak.Requests), compareNames(a, b))
}
