// Package charset decodes the text that users supply in files and settings.
package charset

import (
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 without a byte order mark. If data has no byte order mark, it is returned unchanged.
func Decode[T string | []byte](data T) T {
	if len(data) == 0 || data[0] < utf8.RuneSelf { // avoids copying a history, which can be 64 MB
		return data
	}
	// The decoders replace invalid input with U+FFFD and return no error.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), []byte(data))
	return T(decoded)
}
