package usage

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Count is the number of requests by one user under one rule in one hour.
type Count struct {
	RuleID   string
	User     ratelimit.Principal
	Hour     time.Time
	Requests int64
}

// HourlyCounts sums counts by rule, user and hour, because each node may store a separate row. Rules and users are
// interned to reduce memory use.
type HourlyCounts struct {
	ruleIDs     []string
	users       []ratelimit.Principal
	ruleIndexes map[string]int32
	userIndexes map[string]int32 // by sys_id
	requests    map[countKey]int64
}

type countKey struct {
	rule, user int32
	hour       int64 // in Unix seconds
}

// NewHourlyCounts returns an empty HourlyCounts.
func NewHourlyCounts() *HourlyCounts {
	return &HourlyCounts{
		ruleIndexes: map[string]int32{},
		userIndexes: map[string]int32{},
		requests:    map[countKey]int64{},
	}
}

// Add adds count to the sum for its rule, user and hour.
func (t *HourlyCounts) Add(count Count) {
	key := countKey{
		rule: internValue(t.ruleIndexes, count.RuleID, &t.ruleIDs, count.RuleID),
		user: internValue(t.userIndexes, count.User.ID, &t.users, count.User),
		hour: count.Hour.Unix(),
	}
	t.requests[key] += count.Requests
}

// internValue returns the index of id in list. If id is not in indexes, it appends value to list.
func internValue[V any](indexes map[string]int32, id string, list *[]V, value V) int32 {
	index, known := indexes[id]
	if !known {
		index = int32(len(*list)) //nolint:gosec // no table has two billion users
		indexes[id] = index
		*list = append(*list, value)
	}
	return index
}

// Requests returns the sum for ruleID, userID and hour.
func (t *HourlyCounts) Requests(ruleID, userID string, hour time.Time) int64 {
	rule, knownRule := t.ruleIndexes[ruleID]
	user, knownUser := t.userIndexes[userID]
	if !knownRule || !knownUser {
		return 0
	}
	return t.requests[countKey{rule: rule, user: user, hour: hour.Unix()}]
}

// Users returns every user that has a count.
func (t *HourlyCounts) Users() []ratelimit.Principal { return t.users }

// All iterates over the sums in unspecified order.
func (t *HourlyCounts) All() iter.Seq[Count] {
	return func(yield func(Count) bool) {
		for key := range t.requests {
			if !yield(t.getCount(key)) {
				return
			}
		}
	}
}

// Sorted returns the sums sorted by hour, rule and user.
func (t *HourlyCounts) Sorted() []Count {
	return slices.SortedFunc(t.All(), func(a, b Count) int {
		return cmp.Or(
			a.Hour.Compare(b.Hour),
			strings.Compare(a.RuleID, b.RuleID),
			ratelimit.ComparePrincipals(a.User, b.User),
		)
	})
}

// Hours returns the start of each hour that has a count, in ascending order.
func (t *HourlyCounts) Hours() []time.Time {
	hours := map[int64]time.Time{}
	for key := range t.requests {
		hours[key.hour] = fromUnixSeconds(key.hour)
	}
	return slices.SortedFunc(maps.Values(hours), time.Time.Compare)
}

// TimeRange is the closed interval [First, Last]. The zero value is empty.
type TimeRange struct{ First, Last time.Time }

// Union returns the smallest range that contains s and other.
func (s TimeRange) Union(other TimeRange) TimeRange {
	if s.First.IsZero() || (!other.First.IsZero() && other.First.Before(s.First)) {
		s.First = other.First
	}
	if other.Last.After(s.Last) {
		s.Last = other.Last
	}
	return s
}

// GroupBy iterates over the counts that have the same user, hour and result of getGroup, with that result. The slice
// is reused between iterations.
func (t *HourlyCounts) GroupBy(getGroup groupFunc) iter.Seq2[string, []Count] {
	return func(yield func(string, []Count) bool) {
		keys := slices.AppendSeq(make([]countKey, 0, len(t.requests)), maps.Keys(t.requests))
		findGroup := func(key countKey) string { return getGroup(t.ruleIDs[key.rule], fromUnixSeconds(key.hour)) }
		slices.SortFunc(keys, func(a, b countKey) int {
			if order := cmp.Or(cmp.Compare(a.user, b.user), cmp.Compare(a.hour, b.hour)); order != 0 {
				return order
			}
			return strings.Compare(findGroup(a), findGroup(b))
		})
		var counts []Count
		for i, key := range keys {
			counts = append(counts, t.getCount(key))
			group := findGroup(key)
			if i+1 < len(keys) && keys[i+1].user == key.user && keys[i+1].hour == key.hour &&
				findGroup(keys[i+1]) == group {
				continue
			}
			if !yield(group, counts) {
				return
			}
			counts = counts[:0]
		}
	}
}

// groupFunc returns the key under which the traffic of ruleID at the time at is aggregated.
type groupFunc func(ruleID string, at time.Time) string

func (t *HourlyCounts) getCount(key countKey) Count {
	return Count{
		RuleID:   t.ruleIDs[key.rule],
		User:     t.users[key.user],
		Hour:     fromUnixSeconds(key.hour),
		Requests: t.requests[key],
	}
}

func fromUnixSeconds(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

// CountedHours returns the hours that have a count, by rule sys_id.
func (t *HourlyCounts) CountedHours() map[string]Periods {
	counted := map[string]Periods{}
	for key := range t.requests {
		id, hour := t.ruleIDs[key.rule], Period{From: key.hour, To: key.hour + int64(time.Hour/time.Second)}
		if !slices.Contains(counted[id], hour) {
			counted[id] = append(counted[id], hour)
		}
	}
	for id, hours := range counted {
		counted[id] = hours.Union(nil)
	}
	return counted
}
