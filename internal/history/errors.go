package history

import "fmt"

var errChecksum = &CorruptError{Reason: "it is truncated or its checksum does not match"}

// CorruptError reports text that is not a valid history.
type CorruptError struct{ Reason string }

func (e *CorruptError) Error() string { return "the history is corrupt: " + e.Reason }

// NewerFormatError reports a history that a later release encoded.
type NewerFormatError struct{ Version int }

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("the history is in a newer format, version %d, and this provider reads up to version %d",
		e.Version, latestVersion)
}

// TooLargeError reports a history that exceeds [MaxBytes] or, if IsDecodedSize is set, [MaxDecodedBytes].
type TooLargeError struct{ IsDecodedSize bool }

func (e *TooLargeError) Error() string {
	if e.IsDecodedSize {
		return fmt.Sprintf("decoding the history would need more than the limit of %d MB of memory",
			MaxDecodedBytes>>20)
	}
	return fmt.Sprintf("the history is larger than the limit of %d MB", MaxBytes>>20)
}
