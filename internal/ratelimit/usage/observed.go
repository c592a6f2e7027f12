package usage

import (
	"cmp"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Period is the half-open interval [From, To) in Unix seconds.
type Period struct{ From, To int64 }

// Periods is a sorted list of disjoint, non-adjacent periods. Its methods do not modify the receiver.
type Periods []Period

// Union returns the sorted and merged union of p and other.
func (p Periods) Union(other Periods) Periods {
	all := slices.Concat(p, other)
	slices.SortFunc(all, func(a, b Period) int { return cmp.Compare(a.From, b.From) })
	var merged Periods
	for _, period := range all {
		switch last := len(merged) - 1; {
		case period.To <= period.From:
		case last >= 0 && period.From <= merged[last].To:
			merged[last].To = max(merged[last].To, period.To)
		default:
			merged = append(merged, period)
		}
	}
	return merged
}

// Since returns the part of p at or after since.
func (p Periods) Since(since time.Time) Periods {
	var recent Periods
	for _, period := range p {
		if period.To > since.Unix() {
			recent = append(recent, Period{From: max(period.From, since.Unix()), To: period.To})
		}
	}
	return recent
}

// Hours returns the total duration of p in hours, rounded down.
func (p Periods) Hours() int64 {
	var seconds int64
	for _, period := range p {
		seconds += period.To - period.From
	}
	return seconds / int64(time.Hour/time.Second)
}

// ObservationKey identifies whose requests a rule counts on Endpoint. An empty UserID means all users.
type ObservationKey struct{ Endpoint, UserID string }

// ObservedHours holds the hours in which a rule was counting and whose counts were read before the instance cleared
// them. Any other hour is unobserved, which is distinct from having no traffic.
type ObservedHours map[ObservationKey]Periods

// RetainedCounts describes the counts that the instance retains at the time Now.
type RetainedCounts struct {
	// OldestCountHour is zero if there are no counts, in which case no hour is observed.
	OldestCountHour time.Time
	Now             time.Time
	// CountedHours maps a rule's sys_id to the hours that have a count under it.
	CountedHours map[string]Periods
}

// Add adds the hours in which retained shows that one of rules was counting.
func (o ObservedHours) Add(retained RetainedCounts, rules []ratelimit.Rule) {
	if retained.OldestCountHour.IsZero() {
		return
	}
	periods := map[ObservationKey]Periods{}
	for _, rule := range rules {
		isOwn := rule.Audience.Kind == ratelimit.SingleUser && rule.Audience.ID != ""
		if rule.Active && (rule.Audience.Kind == ratelimit.AllUsers || isOwn) {
			key := ObservationKey{Endpoint: rule.Endpoint.Canonical, UserID: rule.Audience.ID}
			periods[key] = periods[key].Union(retained.computeObservedHours(rule))
		}
	}
	for key, own := range periods {
		allUsers := periods[ObservationKey{Endpoint: key.Endpoint}]
		isRedundant := key.UserID != "" && slices.Equal(allUsers, allUsers.Union(own))
		if len(own) > 0 && !isRedundant {
			o[key] = o[key].Union(own)
		}
	}
}

// computeObservedHours returns the complete hours in which rule is known to have been counting. The rule may have been
// inactive before its last update, so earlier hours are included only if they have a count.
func (h RetainedCounts) computeObservedHours(rule ratelimit.Rule) Periods {
	clock := Clock{h.OldestCountHour}
	hours := h.CountedHours[rule.ID]
	mayMatchNothing := rule.IsNonCanonical && len(hours) == 0
	if savedAt := rule.Audit.UpdatedAt; !savedAt.IsZero() && !mayMatchNothing {
		sinceSave := Period{
			From: clock.roundUpToHour(savedAt).Unix(),
			To:   clock.TruncateToHour(h.Now).Add(time.Hour).Unix(),
		}
		hours = hours.Union(Periods{sinceSave})
	}
	if createdAt := rule.Audit.CreatedAt; !createdAt.IsZero() {
		hours = hours.Since(clock.roundUpToHour(createdAt))
	}
	return hours.Since(h.OldestCountHour)
}
