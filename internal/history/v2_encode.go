package history

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

const (
	secondsPerHour = 3600
	secondsPerDay  = 24 * secondsPerHour
)

// encodeV2 returns the body of version 2, which is the concatenation of:
//
//  1. one block for each endpoint, so that each can be decoded alone (see writeEndpoint);
//  2. a block with the endpoint index, the users and the metadata (see writeMetadata);
//  3. the offset of that block, as a big-endian uint32;
//  4. the CRC-32 of the instance and all of the above, as a big-endian uint32.
func encodeV2(history *usage.History) ([]byte, error) {
	users := listUsers(history.Demand)
	userIndexes := make(map[string]int64, len(users))
	for i, user := range users {
		userIndexes[user.ID] = int64(i)
	}

	var (
		body  []byte
		index []indexEntry
	)
	w := newBlockWriter()
	for _, endpoint := range slices.Sorted(maps.Keys(history.Demand)) {
		callers := make([]usage.UserDemand, 0, len(history.Demand[endpoint]))
		entryCount := 0
		for _, id := range slices.Sorted(maps.Keys(history.Demand[endpoint])) {
			callers = append(callers, history.Demand[endpoint][id])
			entryCount += len(history.Demand[endpoint][id].Days)
		}
		w.writeEndpoint(callers, userIndexes)
		block := w.endBlock()
		body, index = append(body, block...), append(index, indexEntry{endpoint, len(callers), entryCount, len(block)})
	}
	w.writeIndex(index)
	w.writeUsers(users)
	w.writeMetadata(history)
	if len(body) > MaxBytes {
		return nil, &TooLargeError{}
	}
	metadataOffset := uint32(len(body)) //nolint:gosec // at most MaxBytes
	body = binary.BigEndian.AppendUint32(append(body, w.endBlock()...), metadataOffset)
	return binary.BigEndian.AppendUint32(body, computeChecksum(history.Instance, body)), w.err
}

func computeChecksum(instance string, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(instance)), crc32.IEEETable, body)
}

// listUsers returns each user in demand once, sorted by sys_id, with the name that they were last seen with.
func listUsers(demand usage.Demand) []ratelimit.Principal {
	type nameRecord struct {
		name     string
		lastSeen int64
	}
	latest := map[string]nameRecord{}
	for _, user := range demand.All() {
		known, isKnown := latest[user.User.ID]
		if !isKnown || cmp.Or(cmp.Compare(user.LastSeen, known.lastSeen), cmp.Compare(user.User.Name, known.name)) > 0 {
			latest[user.User.ID] = nameRecord{user.User.Name, user.LastSeen}
		}
	}
	users := make([]ratelimit.Principal, 0, len(latest))
	for _, id := range slices.Sorted(maps.Keys(latest)) {
		users = append(users, ratelimit.Principal{ID: id, Name: latest[id].name})
	}
	return users
}

// indexEntry describes the block of one endpoint.
type indexEntry struct {
	endpoint                             string
	callerCount, entryCount, blockLength int
}

func (w *blockWriter) writeIndex(index []indexEntry) {
	w.writeCount(len(index), itemBytes)
	for _, entry := range index {
		w.writeString(entry.endpoint)
		w.writeCount(entry.callerCount, callerBytes)
		w.writeCount(entry.entryCount, entryBytes)
		w.writeInt(int64(entry.blockLength))
	}
	w.endColumn()
}

func (w *blockWriter) writeUsers(users []ratelimit.Principal) {
	w.writeCount(len(users), itemBytes)
	for _, user := range users {
		w.writeString(user.ID)
	}
	w.endColumn()
	for _, user := range users {
		w.writeString(user.Name)
	}
	w.endColumn()
}

// writeMetadata writes the fields of history other than Demand. Maps are written in key order.
func (w *blockWriter) writeMetadata(history *usage.History) {
	w.writeInt(history.RecordedAt.Unix())

	w.writeCount(len(history.Exclusions), itemBytes)
	for _, exclusion := range history.Exclusions {
		w.writeString(exclusion.User.ID)
		w.writeString(exclusion.User.Name)
		w.writeInt(int64(exclusion.From))
		w.writeInt(int64(exclusion.To))
	}

	w.writeCount(len(history.Observed), itemBytes)
	for _, key := range slices.SortedFunc(maps.Keys(history.Observed), func(a, b usage.ObservationKey) int {
		return cmp.Or(strings.Compare(a.Endpoint, b.Endpoint), strings.Compare(a.UserID, b.UserID))
	}) {
		w.writeString(key.Endpoint)
		w.writeString(key.UserID)
		w.writeCount(len(history.Observed[key]), periodBytes)
		for _, period := range history.Observed[key] {
			w.writeInt(period.From)
			w.writeInt(period.To - period.From)
		}
	}

	w.writeCount(len(history.RuleEndpoints), itemBytes)
	for _, id := range slices.Sorted(maps.Keys(history.RuleEndpoints)) {
		timeline := history.RuleEndpoints[id]
		w.writeString(id)
		w.writeString(timeline.Endpoint)
		w.writeInt(int64(timeline.LastSeen))
		w.writeCount(len(timeline.Former), itemBytes)
		for _, former := range timeline.Former {
			w.writeString(former.Endpoint)
			w.writeInt(former.Until)
		}
	}

	w.writeInt(history.Cursor.From.Unix())
	w.writeCount(len(history.Cursor.Hourly), itemBytes)
	for _, key := range slices.SortedFunc(maps.Keys(history.Cursor.Hourly), func(a, b usage.ViolationKey) int {
		return cmp.Or(cmp.Compare(a.Endpoint, b.Endpoint), cmp.Compare(a.UserID, b.UserID), cmp.Compare(a.Hour, b.Hour))
	}) {
		w.writeString(key.Endpoint)
		w.writeString(key.UserID)
		w.writeInt(key.Hour)
		w.writeInt(history.Cursor.Hourly[key])
	}
}

// writeEndpoint writes callers, which are sorted by sys_id, as columns: first the user index and the entry count of
// each caller, then entryColumns, then callerColumns.
func (w *blockWriter) writeEndpoint(callers []usage.UserDemand, userIndexes map[string]int64) {
	var previousIndex int64
	for _, caller := range callers {
		w.writeInt(userIndexes[caller.User.ID] - previousIndex)
		previousIndex = userIndexes[caller.User.ID]
	}
	w.endColumn()
	for _, caller := range callers {
		w.writeInt(int64(len(caller.Days)))
	}
	w.endColumn()
	for _, column := range entryColumns {
		var previous usage.DailyEntry
		for _, caller := range callers {
			for _, entry := range caller.Days {
				w.writeInt(column.get(entry, previous))
				previous = entry
			}
		}
		w.endColumn()
	}
	for _, column := range callerColumns {
		for i := range callers {
			w.writeInt(column.get(&callers[i]))
		}
		w.endColumn()
	}
}
