package history

import (
	"maps"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// Archive is an opened history whose demand is decoded on request, by endpoint. It is safe for concurrent use.
type Archive struct {
	// metadata is the history without its demand.
	metadata  *usage.History
	endpoints map[string]endpointDecoder

	peaksMu sync.Mutex
	peaks   usage.Demand
}

// endpointDecoder decodes the callers of one endpoint.
type endpointDecoder func() ([]usage.UserDemand, error)

func newArchive(instance string) *Archive {
	return &Archive{
		metadata:  usage.NewHistory(instance),
		endpoints: map[string]endpointDecoder{},
		peaks:     usage.Demand{},
	}
}

// Instance returns the instance on which the history was recorded.
func (a *Archive) Instance() string { return a.metadata.Instance }

// Endpoints returns the endpoints that have demand, in ascending order.
func (a *Archive) Endpoints() []string { return slices.Sorted(maps.Keys(a.endpoints)) }

// Decode returns the history with the demand on endpoints only. Its other fields are complete, and are shared with
// every other result from a.
func (a *Archive) Decode(endpoints ...string) (*usage.History, error) {
	history := *a.metadata
	history.Demand = usage.Demand{}
	for _, endpoint := range endpoints {
		if err := a.decodeInto(history.Demand, endpoint, func(*usage.UserDemand) {}); err != nil {
			return nil, err
		}
	}
	return &history, nil
}

// DecodePeaks is like [Archive.Decode], but retains only the peak entry of each user who has no exclusion. That is all
// that the gate needs. The demand is cached and must not be modified.
func (a *Archive) DecodePeaks(endpoints ...string) (*usage.History, error) {
	hasExclusion := map[string]bool{}
	for _, exclusion := range a.metadata.Exclusions {
		hasExclusion[exclusion.User.ID] = true
	}
	keepPeak := func(user *usage.UserDemand) {
		if hasExclusion[user.User.ID] {
			user.Days = slices.Clone(user.Days) // releases the endpoint's array of entries
		} else {
			user.Days = []usage.DailyEntry{user.PeakEntry()}
		}
	}

	a.peaksMu.Lock()
	defer a.peaksMu.Unlock()
	history := *a.metadata
	history.Demand = usage.Demand{}
	for _, endpoint := range endpoints {
		if err := a.decodeInto(a.peaks, endpoint, keepPeak); err != nil {
			return nil, err
		}
		history.Demand[endpoint] = a.peaks[endpoint]
	}
	return &history, nil
}

// decodeInto adds endpoint to demand unless it is present, and calls transform on each of its callers.
func (a *Archive) decodeInto(demand usage.Demand, endpoint string, transform func(*usage.UserDemand)) error {
	decode := a.endpoints[endpoint]
	if decode == nil || demand[endpoint] != nil {
		return nil
	}
	callers, err := decode()
	if err != nil {
		return err
	}
	users := make(usage.DemandByUser, len(callers))
	for i := range callers {
		transform(&callers[i])
		users[callers[i].User.ID] = callers[i]
	}
	demand[endpoint] = users
	return nil
}

// maxUnixTime is the end of the year 9999.
const maxUnixTime = 253_402_300_799

// isValidCaller reports whether user has at least one entry, and entries that are in range and on ascending days.
func isValidCaller(user usage.UserDemand) bool {
	previous := usage.Date(-1)
	for _, entry := range user.Days {
		if entry.Hour < 0 || entry.Hour > maxUnixTime || entry.Date() <= previous ||
			entry.Requests < 1 || entry.Violations < 0 {
			return false
		}
		previous = entry.Date()
	}
	return len(user.Days) > 0
}
