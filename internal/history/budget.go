package history

// The estimated memory of each decoded item in bytes, including map overhead. Increasing one can make a stored history
// unreadable.
const (
	entryBytes  = 32
	callerBytes = 192
	periodBytes = 48
	// itemBytes is for a user, an endpoint, a rule or any other element of the metadata.
	itemBytes = 128
	// stringByteCost is for each byte of a string, which is copied once.
	stringByteCost = 2
)

// memoryBudget is the estimated memory in bytes that has been reserved for one history.
type memoryBudget struct{ reserved int64 }

// reserve adds count items of size bytes each. It returns a *TooLargeError if the total exceeds MaxDecodedBytes.
func (b *memoryBudget) reserve(count, size int64) error {
	if count < 0 || count > (MaxDecodedBytes-b.reserved)/size {
		return &TooLargeError{IsDecodedSize: true}
	}
	b.reserved += count * size
	return nil
}
