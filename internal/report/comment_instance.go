package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// instanceReview merges the review lines of one instance. A file can hold a resource's line more than once, because
// `terraform apply` plans twice, and a line does not identify its resource. So no line replaces another: the most
// severe verdict wins, and equal rows are merged.
type instanceReview struct {
	instance string
	verdict  review.Outcome

	changes []LimitChange
	// rejected are throttled by a change that fails the plan, accepted by one that does not, and closest by none.
	rejected, accepted, closest []Caller
	blocks                      []Block
	errors, warnings            []string
	// endpointsByEvidence and endpointsByUncheckedReason are keyed by Markdown.
	endpointsByEvidence, endpointsByUncheckedReason map[string][]string
	// endpointsByLegacyVerdict holds the lines of earlier releases, which do not list their changes.
	endpointsByLegacyVerdict map[string][]string

	destroyCount   int
	throttledCount lowerBound
	changeCount    lowerBound
}

// lowerBound is a count that may be too low, because a line omits rows.
type lowerBound struct {
	value     int
	isInexact bool
}

func (b lowerBound) add(other lowerBound) lowerBound {
	return lowerBound{b.value + other.value, b.isInexact || other.isInexact}
}

// Reasons why a change was not checked against traffic.
const (
	uncountedReason      = "not checked: nothing has counted this endpoint"
	partlyObservedReason = "not checked: this endpoint has not been observed for a full hour"
	unevaluatedReason    = "not checked: its values are unknown until apply, its traffic could not be read, or the " +
		"review is off"
)

func newInstanceReview(instance string, lines []ReviewLine) *instanceReview {
	r := &instanceReview{
		instance: instance, verdict: review.NoReduction, endpointsByEvidence: map[string][]string{},
		endpointsByUncheckedReason: map[string][]string{}, endpointsByLegacyVerdict: map[string][]string{},
	}
	destroyed := map[string]bool{}
	for _, line := range lines {
		r.addLine(line)
		if line.Action == Delete {
			destroyed[line.formatKey()] = true
		}
	}
	r.destroyCount = len(destroyed)

	r.changes = sortDistinct(r.changes, compareChanges)
	r.changeCount.value = countDistinct(r.changes, func(c LimitChange) [2]string {
		return [2]string{c.Endpoint, c.Audience}
	})
	r.blocks = keepFirst(r.blocks, compareBlocks, func(b Block) [2]string { return [2]string{b.User, b.Endpoint} })
	r.errors, r.warnings = sortDistinct(r.errors, strings.Compare), sortDistinct(r.warnings, strings.Compare)
	callerKey := func(c Caller) [2]string { return [2]string{c.User, c.Endpoint} }
	r.rejected = keepFirst(r.rejected, compareByExcess, callerKey)
	r.accepted = keepFirst(r.accepted, compareByExcess, callerKey)
	r.closest = keepFirst(r.closest, compareByUtilization, callerKey)
	r.throttledCount = countThrottled(lines)
	return r
}

func (r *instanceReview) addLine(line ReviewLine) {
	if line.isLegacy() {
		line = line.upgrade()
		key := fmt.Sprintf(
			"%s, %s throttled",
			verdictStyles[line.Verdict].words,
			formatCount(line.ThrottledCount, "caller"),
		)
		r.endpointsByLegacyVerdict[key] = append(r.endpointsByLegacyVerdict[key], line.Endpoints...)
	}
	r.verdict = slices.MaxFunc([]review.Outcome{r.verdict, line.Verdict}, compareSeverity)
	r.changes = append(r.changes, line.Changes...)
	r.blocks = append(r.blocks, line.Blocks...)
	r.errors, r.warnings = append(r.errors, line.Errors...), append(r.warnings, line.Warnings...)
	for _, caller := range line.Callers {
		switch {
		case !caller.IsThrottled:
			r.closest = append(r.closest, caller)
		case line.Verdict == review.Failed:
			r.rejected = append(r.rejected, caller)
		default:
			r.accepted = append(r.accepted, caller)
		}
	}

	isIncomplete := line.Verdict == review.Failed || line.Verdict == review.NotEvaluated
	if line.isLegacy() || (isIncomplete && len(line.Changes) == 0) {
		r.changeCount.isInexact = true
	}
	unchecked := r.endpointsByUncheckedReason
	for _, endpoint := range line.UnobservedEndpoints {
		reason := uncountedReason
		if slices.ContainsFunc(line.Callers, func(c Caller) bool { return c.Endpoint == endpoint }) {
			reason = partlyObservedReason
		}
		unchecked[reason] = append(unchecked[reason], endpoint)
	}
	if line.Verdict == review.NotEvaluated && len(line.UnobservedEndpoints) == 0 {
		unchecked[unevaluatedReason] = append(unchecked[unevaluatedReason], line.listChangedEndpoints()...)
	}
	if line.Evidence != "" {
		evidence := formatMessage(strings.TrimPrefix(line.Evidence, "Evidence: "))
		r.endpointsByEvidence[evidence] = append(r.endpointsByEvidence[evidence], line.listChangedEndpoints()...)
	}
}

// countThrottled returns the number of distinct users that lines throttle. It is inexact if several resources throttle
// users and one omits some, since the omitted users may be the same.
func countThrottled(lines []ReviewLine) lowerBound {
	var (
		named     []Caller
		maxCount  int
		omitsSome bool
	)
	getUser := func(c Caller) string { return c.User }
	throttlingLines := map[string]bool{}
	for _, line := range lines {
		throttled := slices.DeleteFunc(slices.Clone(line.Callers), func(c Caller) bool { return !c.IsThrottled })
		named, maxCount = append(named, throttled...), max(maxCount, line.ThrottledCount)
		omitsSome = omitsSome || line.ThrottledCount > countDistinct(throttled, getUser)
		if line.ThrottledCount > 0 {
			throttlingLines[line.formatKey()] = true
		}
	}
	return lowerBound{max(countDistinct(named, getUser), maxCount), omitsSome && len(throttlingLines) > 1}
}

func compareByExcess(a, b Caller) int {
	return cmp.Or(cmp.Compare(b.computeExcess(), a.computeExcess()), compareCallerNames(a, b))
}

func compareByUtilization(a, b Caller) int {
	return cmp.Or(cmp.Compare(b.computeUtilization(), a.computeUtilization()), compareCallerNames(a, b))
}

func compareCallerNames(a, b Caller) int {
	return cmp.Or(strings.Compare(a.User, b.User), strings.Compare(a.Endpoint, b.Endpoint))
}

func compareBlocks(a, b Block) int {
	return cmp.Or(
		cmp.Compare(
			b.Violations,
			a.Violations,
		),
		strings.Compare(a.User, b.User),
		strings.Compare(a.Endpoint, b.Endpoint),
	)
}

// sortDistinct sorts items in place, and removes those that compare equal to their predecessor.
func sortDistinct[T any](items []T, compare func(a, b T) int) []T {
	slices.SortFunc(items, compare)
	return slices.CompactFunc(items, func(a, b T) bool { return compare(a, b) == 0 })
}

// keepFirst sorts items in place, and keeps the first item with each key.
func keepFirst[T any, K comparable](items []T, compare func(a, b T) int, getKey func(T) K) []T {
	slices.SortStableFunc(items, compare)
	isSeen := map[K]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		key := getKey(item)
		wasSeen := isSeen[key]
		isSeen[key] = true
		return wasSeen
	})
}

func countDistinct[T any, K comparable](items []T, getKey func(T) K) int {
	keys := map[K]bool{}
	for _, item := range items {
		keys[getKey(item)] = true
	}
	return len(keys)
}

func listSortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }
