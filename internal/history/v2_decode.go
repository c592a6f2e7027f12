package history

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// trailerBytes is the length of the metadata offset and the checksum.
const trailerBytes = 8

// openV2 opens a body that encodeV2 returned. The index comes first in its block, so the memory of every endpoint is
// reserved before any is allocated.
func openV2(instance string, body []byte) (*Archive, error) {
	trailer := len(body) - trailerBytes
	if trailer < 0 || binary.BigEndian.Uint32(body[trailer+4:]) != computeChecksum(instance, body[:trailer+4]) {
		return nil, errChecksum
	}
	metadataOffset := int64(binary.BigEndian.Uint32(body[trailer:]))
	if metadataOffset > int64(trailer) {
		return nil, errBlock
	}
	blocks, r := body[:metadataOffset], newBlockReader(body[metadataOffset:trailer])

	archive := newArchive(instance)
	index, users := r.readIndex(), r.readUsers()
	if r.readMetadata(archive.metadata); r.err != nil {
		return nil, r.err
	}
	for i, entry := range index {
		if entry.blockLength < 0 || entry.blockLength > len(blocks) {
			return nil, errBlock
		}
		block := blocks[:entry.blockLength]
		blocks = blocks[entry.blockLength:]
		archive.endpoints[entry.endpoint] = func() ([]usage.UserDemand, error) {
			return newBlockReader(block).readEndpoint(i, entry, users)
		}
	}
	return archive, nil
}

func (r *blockReader) readIndex() (index []indexEntry) {
	r.readList(func() {
		index = append(index,
			indexEntry{r.readString(), r.readCount(callerBytes), r.readCount(entryBytes), int(r.readInt())})
	})
	return index
}

func (r *blockReader) readUsers() []ratelimit.Principal {
	users := make([]ratelimit.Principal, r.readCount(itemBytes))
	for i := range users {
		users[i].ID = r.readString()
	}
	for i := range users {
		users[i].Name = r.readString()
	}
	return users
}

func (r *blockReader) readTime() time.Time { return time.Unix(r.readInt(), 0).UTC() }

func (r *blockReader) readMetadata(history *usage.History) {
	history.RecordedAt = r.readTime()
	r.readList(func() {
		history.Exclusions = append(history.Exclusions, usage.Exclusion{
			User: ratelimit.Principal{ID: r.readString(), Name: r.readString()},
			From: usage.Date(r.readInt()),
			To:   usage.Date(r.readInt()),
		})
	})
	r.readList(func() {
		key := usage.ObservationKey{Endpoint: r.readString(), UserID: r.readString()}
		periods := make(usage.Periods, r.readCount(periodBytes))
		for i := range periods {
			periods[i].From = r.readInt()
			periods[i].To = periods[i].From + r.readInt()
		}
		history.Observed[key] = periods.Union(nil)
	})
	r.readList(func() {
		id := r.readString()
		timeline := usage.RuleTimeline{Endpoint: r.readString(), LastSeen: usage.Date(r.readInt())}
		r.readList(func() {
			former := usage.FormerEndpoint{Endpoint: r.readString(), Until: r.readInt()}
			timeline.Former = append(timeline.Former, former)
		})
		history.RuleEndpoints[id] = timeline
	})
	history.Cursor = usage.ViolationCursor{From: r.readTime(), Hourly: map[usage.ViolationKey]int64{}}
	r.readList(func() {
		key := usage.ViolationKey{Endpoint: r.readString(), UserID: r.readString(), Hour: r.readInt()}
		history.Cursor.Hourly[key] = r.readInt()
	})
}

// readEndpoint reads the block that writeEndpoint wrote. described is its entry in the index, at position.
func (r *blockReader) readEndpoint(
	position int, described indexEntry, users []ratelimit.Principal,
) ([]usage.UserDemand, error) {
	callers := make([]usage.UserDemand, described.callerCount)
	var userIndex int64
	for i := range callers {
		if userIndex += r.readInt(); userIndex < 0 || userIndex >= int64(len(users)) {
			return nil, &CorruptError{Reason: fmt.Sprintf("endpoint entry %d has a user index out of range", position)}
		}
		callers[i].User = users[userIndex]
	}
	entries := make([]usage.DailyEntry, described.entryCount)
	unassigned := entries
	for i := range callers {
		count := r.readInt()
		if count < 1 || count > int64(len(unassigned)) {
			return nil, newEntryError(position)
		}
		callers[i].Days, unassigned = unassigned[:count:count], unassigned[count:]
	}
	for _, column := range entryColumns {
		previous := &usage.DailyEntry{}
		for i := range entries {
			column.set(&entries[i], previous, r.readInt())
			previous = &entries[i]
		}
	}
	for _, column := range callerColumns {
		for i := range callers {
			column.set(&callers[i], r.readInt())
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	for _, caller := range callers {
		if !isValidCaller(caller) {
			return nil, newEntryError(position)
		}
	}
	return callers, nil
}
