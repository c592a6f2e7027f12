// Package history encodes and decodes a [usage.History]. The encoded text is stored in Terraform state, so every later
// release must decode every version.
//
// The text is "servicenow-history/VERSION INSTANCE BODY", where BODY is base64. See v1.go and v2_encode.go for the
// body of each version. Only the latest version is written.
package history

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

const (
	formatPrefix  = "servicenow-history/"
	latestVersion = 2

	// MaxBytes is the maximum length of an encoded history.
	MaxBytes = 64 << 20
	// MaxDecodedBytes is the maximum estimated memory of a decoded history.
	MaxDecodedBytes = 512 << 20
)

// Encode returns history as one line of text. The output is deterministic. It returns a [*TooLargeError] for a history
// that [Decode] would reject.
func Encode(history *usage.History) (string, error) {
	body, err := encodeV2(history)
	if err != nil {
		return "", err
	}
	header := fmt.Sprintf("%s%d %s ", formatPrefix, latestVersion, history.Instance)
	if len(header)+base64.StdEncoding.EncodedLen(len(body)) > MaxBytes {
		return "", &TooLargeError{}
	}
	return string(base64.StdEncoding.AppendEncode([]byte(header), body)), nil
}

// Trim removes the whitespace and quotes that a file or JSON output adds around text.
func Trim(text string) string { return strings.Trim(text, " \t\r\n\"") }

// Decode decodes all of text, which may be in any version. It returns a [*CorruptError], a [*NewerFormatError] or a
// [*TooLargeError]. Errors never quote text, which is sensitive.
func Decode(text string) (*usage.History, error) {
	archive, err := Open(text)
	if err != nil {
		return nil, err
	}
	return archive.Decode(archive.Endpoints()...)
}

// Open verifies text and decodes everything except its demand. Its errors are those of [Decode].
func Open(text string) (*Archive, error) {
	if text = Trim(text); len(text) > MaxBytes {
		return nil, &TooLargeError{}
	}
	format, rest, _ := strings.Cut(text, " ")
	instance, encodedBody, _ := strings.Cut(rest, " ")
	versionText, hasPrefix := strings.CutPrefix(format, formatPrefix)
	version, err := strconv.Atoi(versionText)
	switch {
	case !hasPrefix || err != nil || version < 1:
		return nil, &CorruptError{Reason: "it does not start with the header of servicenow_rate_limit_history data"}
	case version > latestVersion:
		return nil, &NewerFormatError{Version: version}
	}
	body, err := base64.StdEncoding.DecodeString(encodedBody)
	if err != nil {
		return nil, errChecksum
	}
	if version == 1 {
		return openV1(instance, body)
	}
	return openV2(instance, body)
}
