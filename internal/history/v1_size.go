package history

// The estimated peak memory that unmarshaling a v1Document needs for each JSON token, including slice growth.
const (
	jsonObjectBytes = 512
	jsonArrayBytes  = 64
	jsonQuoteBytes  = 16
	jsonCommaBytes  = 24
	// maxJSONTokenBytes bounds the decoder's buffer. It exceeds the length of any endpoint or user name.
	maxJSONTokenBytes = 64 << 10
)

// jsonSizeEstimator is an io.Writer that estimates the memory needed to unmarshal the JSON written to it, without
// allocating any.
type jsonSizeEstimator struct {
	budget               memoryBudget
	tokenLength          int
	isInString, isEscape bool
}

// Write returns a *TooLargeError as soon as the estimate exceeds MaxDecodedBytes.
func (e *jsonSizeEstimator) Write(data []byte) (int, error) {
	size := int64(len(data))
	for _, b := range data {
		if e.tokenLength++; e.tokenLength > maxJSONTokenBytes {
			return 0, &CorruptError{Reason: "its body has a JSON token that is too long"}
		}
		switch {
		case e.isEscape:
			e.isEscape = false
		case b == '"':
			size, e.isInString = size+jsonQuoteBytes, !e.isInString
		case e.isInString:
			size, e.isEscape = size+1, b == '\\'
		case b == '{':
			size += jsonObjectBytes
		case b == '[':
			size += jsonArrayBytes
		case b == ',':
			size, e.tokenLength = size+jsonCommaBytes, 0
		}
	}
	return len(data), e.budget.reserve(size, 1)
}
