package analysis

import (
	"cmp"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

const (
	// maxEpisodeGap is the largest difference between consecutive days of an episode. It spans a weekend.
	maxEpisodeGap = 3
	// baselineDays is the number of days before an episode that define the ordinary demand.
	baselineDays = 28
	// similarityFactor is the largest ratio between two peaks that are considered similar.
	similarityFactor = 1.5
)

// Episode is a run of days on which one caller had violations.
type Episode struct {
	Caller      *Caller
	First, Last usage.Date
	Violations  int64
	// Worst is the entry with the highest demand.
	Worst usage.DailyEntry
}

// ListEpisodes returns the episodes of callers, with the most violations first.
func ListEpisodes(callers ...*Caller) []Episode {
	var episodes []Episode
	for _, c := range callers {
		for _, entry := range c.Days {
			if entry.Violations == 0 {
				continue
			}
			if i := len(
				episodes,
			) - 1; i < 0 || episodes[i].Caller != c ||
				entry.Date()-episodes[i].Last > maxEpisodeGap {
				episodes = append(episodes, Episode{Caller: c, First: entry.Date()})
			}
			episode := &episodes[len(episodes)-1]
			episode.Last, episode.Violations = entry.Date(), episode.Violations+entry.Violations
			if entry.Requests >= episode.Worst.Requests {
				episode.Worst = entry
			}
		}
	}
	slices.SortFunc(episodes, func(a, b Episode) int {
		if a.Violations != b.Violations {
			return cmp.Compare(b.Violations, a.Violations)
		}
		return cmp.Or(cmp.Compare(b.Last, a.Last), compareNames(a.Caller, b.Caller))
	})
	return episodes
}

// Cause classifies an episode.
type Cause int

// Values of Cause.
const (
	// UnknownLimit means that the limit which rejected the requests was not recorded.
	UnknownLimit Cause = iota
	// LimitReduction means that the limit had been reduced from a value that covers the demand.
	LimitReduction
	// Growth means that the demand was close to a growing trend.
	Growth
	// Spike means that the demand was far above that of every other week.
	Spike
	// SuddenIncrease means that the demand rose far above the ordinary, and stayed there or has not fallen yet.
	SuddenIncrease
	// RecurringPeak means that the demand was far above the ordinary, as it was in another week.
	RecurringPeak
	// LowLimit means that the demand was not far above the ordinary.
	LowLimit
	// UnknownBaseline means that no other day shows the ordinary demand.
	UnknownBaseline
)

// Explanation is the cause of an episode, with its evidence.
type Explanation struct {
	Cause Cause
	// Baseline is the median peak before the episode or, if there is none, after it.
	Baseline int64
	// LimitEntry is the worst entry or, if a change of its rule made that limit unknown, the last one with a limit.
	LimitEntry usage.DailyEntry
	// Reference is the last entry under the former limit for LimitReduction, and a similar peak for RecurringPeak.
	Reference usage.DailyEntry
}

// Explain returns the cause of e.
func (e Episode) Explain() Explanation {
	c, peak := e.Caller, float64(e.Worst.Requests)
	result := Explanation{Baseline: cmp.Or(
		c.computeMedianPeak(c.ListEntries(e.First-baselineDays, e.First-1)),
		c.computeMedianPeak(c.ListEntries(e.Last+1, e.Last+baselineDays)),
	)}
	result.LimitEntry = findLastLimit(c.ListEntries(e.First-maxMonthlyInterval, e.Worst.Date()))
	former, wasReduced := e.findFormerLimit()
	similar, isRecurring := e.findSimilarPeak()
	isOrdinary := peak < spikeFactor*float64(result.Baseline)
	laterLevel := c.computeMedianPeak(c.ListEntries(e.First, e.First+baselineDays))
	isSustained := result.Baseline > 0 && laterLevel >= spikeFactor*result.Baseline
	isOnTrend := c.Trend.Direction == Growing && peak <= similarityFactor*c.Trend.Project(e.Worst.Date())
	switch {
	case !result.LimitEntry.HasLimit || e.Worst.Requests <= int64(result.LimitEntry.Limit):
		result.Cause = UnknownLimit
	case wasReduced && (isOrdinary || isRecurring):
		result.Cause, result.Reference = LimitReduction, former
	case isOnTrend:
		result.Cause = Growth
	case isOrdinary:
		result.Cause = LowLimit
	case isSustained && (!isRecurring || similar.Date() > e.Last):
		result.Cause = SuddenIncrease
	case isRecurring:
		result.Cause, result.Reference = RecurringPeak, similar
	case result.Baseline > 0:
		result.Cause = Spike
	default:
		result.Cause = UnknownBaseline
	}
	return result
}

// FindPeakOutside returns the highest demand of the caller on the days that are neither in e nor excluded.
func (e Episode) FindPeakOutside() int64 {
	c := e.Caller
	return append(usage.Exclusions{{User: c.User, From: e.First, To: e.Last}}, c.Exclusions...).
		FilterUser(c.UserDemand).Peak().Requests
}

// findFormerLimit returns the last entry, from a month before e, whose limit would have covered e.Worst.
func (e Episode) findFormerLimit() (former usage.DailyEntry, found bool) {
	for _, entry := range slices.Backward(e.Caller.ListEntries(e.First-maxMonthlyInterval, e.Worst.Date()-1)) {
		if entry.HasLimit && int64(entry.Limit) >= e.Worst.Requests {
			return entry, true
		}
	}
	return former, false
}

// findSimilarPeak returns an entry outside e whose peak is similar to e.Worst. It prefers the last one before e.
func (e Episode) findSimilarPeak() (similar usage.DailyEntry, found bool) {
	for _, entry := range e.Caller.Days {
		ratio := float64(entry.Requests) / float64(e.Worst.Requests)
		isOutside := entry.Date() < e.First-maxEpisodeGap || (entry.Date() > e.Last+maxEpisodeGap && !found)
		if isOutside && max(ratio, 1/ratio) <= similarityFactor {
			similar, found = entry, true
		}
	}
	return similar, found
}
