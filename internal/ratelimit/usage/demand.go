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

// Demand holds each user's daily peak demand, by canonical endpoint. Every value is a lower bound, so two sources are
// merged by taking the maximum.
type Demand map[string]DemandByUser

// DemandByUser is the demand on one endpoint, by user sys_id.
type DemandByUser map[string]UserDemand

// Add merges peak, the demand in one hour under an unknown limit, into d.
func (d Demand) Add(endpoint string, peak Peak) {
	d.AddEntry(endpoint, peak.User, DailyEntry{Hour: peak.Hour.Unix(), Requests: peak.Requests})
}

// AddEntry merges entry into the demand of user on endpoint. It ignores an entry without requests or before 1970.
func (d Demand) AddEntry(endpoint string, user ratelimit.Principal, entry DailyEntry) {
	if entry.Requests > 0 && entry.Hour >= 0 {
		d.Put(endpoint, UserDemand{User: user, Days: []DailyEntry{entry}, FirstSeen: entry.Hour, LastSeen: entry.Hour})
	}
}

// Put merges user into the demand on endpoint. It ignores a user without entries.
func (d Demand) Put(endpoint string, user UserDemand) {
	if len(user.Days) == 0 {
		return
	}
	if d[endpoint] == nil {
		d[endpoint] = DemandByUser{}
	}
	d[endpoint][user.User.ID] = d[endpoint][user.User.ID].merge(user)
}

// All iterates over each pair of endpoint and user, in unspecified order.
func (d Demand) All() iter.Seq2[string, UserDemand] {
	return func(yield func(string, UserDemand) bool) {
		for endpoint, users := range d {
			for _, user := range users {
				if !yield(endpoint, user) {
					return
				}
			}
		}
	}
}

// Merge merges newer into d.
func (d Demand) Merge(newer Demand) {
	for endpoint, user := range newer.All() {
		d.Put(endpoint, user)
	}
}

// Select returns the entries of d for the users with the sys_ids userIDs.
func (d DemandByUser) Select(userIDs []string) DemandByUser {
	selected := DemandByUser{}
	for _, id := range userIDs {
		if demand, exists := d[id]; exists {
			selected[id] = demand
		}
	}
	return selected
}

// MergeEndpointDemand returns the merged demand on endpoint of sources, which are ordered oldest first. The result may
// alias a source and must not be modified.
func MergeEndpointDemand(endpoint string, sources ...Demand) DemandByUser {
	sources = slices.DeleteFunc(slices.Clone(sources), func(source Demand) bool { return len(source[endpoint]) == 0 })
	if len(sources) == 0 {
		return nil
	}
	if len(sources) == 1 {
		return sources[0][endpoint]
	}
	merged := Demand{endpoint: maps.Clone(sources[0][endpoint])}
	for _, source := range sources[1:] {
		merged.Merge(Demand{endpoint: source[endpoint]})
	}
	return merged[endpoint]
}

// Since returns the entries of d whose peak hour ends after since.
func (d Demand) Since(since time.Time) Demand {
	recent := Demand{}
	for endpoint, user := range d.All() {
		recent.Put(endpoint, user.Between(since, time.Time{}))
	}
	return recent
}

// rankedCaller identifies a caller in a Demand, with the key by which it is ranked.
type rankedCaller struct {
	callerKey
	peak int64
}

// rankCallers returns the callers in d by ascending peak demand.
func (d Demand) rankCallers() []rankedCaller {
	var callers []rankedCaller
	for endpoint, user := range d.All() {
		callers = append(callers, rankedCaller{callerKey{endpoint, user.User.ID}, user.PeakEntry().Requests})
	}
	slices.SortFunc(callers, func(a, b rankedCaller) int {
		if a.peak != b.peak {
			return cmp.Compare(a.peak, b.peak)
		}
		return cmp.Or(strings.Compare(b.endpoint, a.endpoint), strings.Compare(b.userID, a.userID))
	})
	return callers
}

// KeepHighestPeaks returns the maxCallers pairs of user and endpoint with the highest peak demand.
func (d Demand) KeepHighestPeaks(maxCallers int) Demand {
	callers, highest := d.rankCallers(), Demand{}
	for _, caller := range callers[max(len(callers)-maxCallers, 0):] {
		highest.Put(caller.endpoint, d[caller.endpoint][caller.userID])
	}
	return highest
}
