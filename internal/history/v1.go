package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// v1Document is the body of version 1, which is this type as gzipped JSON. It has only compacted peaks, and no
// violations or limits. An age is a number of seconds before RecordedAt, which is in Unix seconds.
type v1Document struct {
	Instance   string `json:"instance"`
	RecordedAt int64  `json:"recorded_at"`
	// UserIDs and UserNames are parallel. v1Endpoint.Users holds indexes into them.
	UserIDs   []string        `json:"user_ids"`
	UserNames []string        `json:"user_names"`
	Endpoints []v1Endpoint    `json:"endpoints"`
	Observed  []v1Observation `json:"observed"`
}

type v1Endpoint struct {
	Endpoint string `json:"endpoint"`

	// These have one element for each user.
	Users        []int   `json:"users"`
	LastSeenAges []int64 `json:"last_seen_ages"`
	PeakCounts   []int   `json:"peak_counts"`

	// These have one element for each peak, by user and then by ascending time.
	PeakAges []int64 `json:"peak_ages"`
	Requests []int64 `json:"requests"`
}

type v1Observation struct {
	Endpoint string     `json:"endpoint"`
	UserID   string     `json:"user_id"`
	Periods  [][2]int64 `json:"periods"`
}

func openV1(instance string, body []byte) (*Archive, error) {
	var doc v1Document
	// The first pass verifies the checksum and bounds the memory that the second allocates.
	for _, read := range []func(io.Reader) error{
		func(r io.Reader) error { _, err := io.Copy(&jsonSizeEstimator{}, r); return err },
		func(r io.Reader) error { return doc.unmarshal(r, instance) },
	} {
		decompressed, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			err = read(decompressed)
		}
		if err != nil {
			return nil, toHistoryError(err)
		}
	}
	return doc.toArchive()
}

// toHistoryError returns err if it has one of this package's types, and errChecksum otherwise.
func toHistoryError(err error) error {
	_, isTooLarge := errors.AsType[*TooLargeError](err)
	if _, isCorrupt := errors.AsType[*CorruptError](err); isCorrupt || isTooLarge {
		return err
	}
	return errChecksum
}

func (d *v1Document) unmarshal(r io.Reader, instance string) error {
	if json.UnmarshalRead(r, d) != nil || d.Instance != instance {
		return &CorruptError{Reason: "its body is invalid JSON or does not match its header"}
	}
	return nil
}

func (d *v1Document) toArchive() (*Archive, error) {
	archive := newArchive(d.Instance)
	archive.metadata.RecordedAt = time.Unix(d.RecordedAt, 0).UTC()
	var budget memoryBudget
	for i, endpoint := range d.Endpoints {
		if !d.isValidEndpoint(endpoint) {
			return nil, &CorruptError{Reason: fmt.Sprintf("endpoint entry %d has an index or length out of range", i)}
		}
		size := int64(len(endpoint.Users))*callerBytes + int64(len(endpoint.Requests))*entryBytes
		if err := budget.reserve(size, 1); err != nil {
			return nil, err
		}
		archive.endpoints[endpoint.Endpoint] = func() ([]usage.UserDemand, error) { return d.decodeEndpoint(i) }
	}
	for _, observation := range d.Observed {
		var periods usage.Periods
		for _, period := range observation.Periods {
			periods = append(periods, usage.Period{From: period[0], To: period[1]})
		}
		key := usage.ObservationKey{Endpoint: observation.Endpoint, UserID: observation.UserID}
		archive.metadata.Observed[key] = periods.Union(nil)
	}
	return archive, nil
}

// isValidEndpoint reports whether every length and index in endpoint is within bounds.
func (d *v1Document) isValidEndpoint(endpoint v1Endpoint) bool {
	peakCount := 0
	for _, count := range endpoint.PeakCounts {
		if count < 1 || count > len(endpoint.Requests) {
			return false
		}
		peakCount += count
	}
	isOutOfRange := func(index int) bool { return index < 0 || index >= min(len(d.UserIDs), len(d.UserNames)) }
	return !slices.ContainsFunc(endpoint.Users, isOutOfRange) &&
		len(endpoint.LastSeenAges) == len(endpoint.Users) && len(endpoint.PeakCounts) == len(endpoint.Users) &&
		len(endpoint.PeakAges) == peakCount && len(endpoint.Requests) == peakCount
}

// decodeEndpoint returns the callers of d.Endpoints[index], marked as compacted.
func (d *v1Document) decodeEndpoint(index int) ([]usage.UserDemand, error) {
	endpoint := d.Endpoints[index]
	entries := make([]usage.DailyEntry, len(endpoint.Requests))
	for i := range entries {
		entries[i] = usage.DailyEntry{Hour: d.RecordedAt - endpoint.PeakAges[i], Requests: endpoint.Requests[i]}
	}
	callers := make([]usage.UserDemand, len(endpoint.Users))
	for i, userIndex := range endpoint.Users {
		days := slices.Clip(entries[:endpoint.PeakCounts[i]])
		entries = entries[len(days):]
		callers[i] = usage.UserDemand{
			User:             ratelimit.Principal{ID: d.UserIDs[userIndex], Name: d.UserNames[userIndex]},
			Days:             days,
			FirstSeen:        days[0].Hour,
			LastSeen:         d.RecordedAt - endpoint.LastSeenAges[i],
			CompactedThrough: days[len(days)-1].Date(),
		}
		if !isValidCaller(callers[i]) {
			return nil, newEntryError(index)
		}
	}
	return callers, nil
}

func newEntryError(endpointIndex int) error {
	return &CorruptError{Reason: fmt.Sprintf("endpoint entry %d has an invalid daily entry", endpointIndex)}
}
