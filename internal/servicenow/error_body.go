package servicenow

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
)

// maxErrorBodyBytes exceeds the size of any instance error, and is sufficient for an excerpt of an HTML page.
const maxErrorBodyBytes = 64 << 10

// EmptyBody is the placeholder for an empty error body, which either the instance or a gateway may have sent.
const EmptyBody = "(empty body)"

var markupPattern = regexp.MustCompile(`(?is)<style\b.*?</style>|<script\b.*?</script>|<[^>]*>`)

// isInstanceError reports whether body is an error in the format of ServiceNow's REST APIs.
func isInstanceError(body []byte) bool {
	var payload struct {
		Error  *struct{ Message string }
		Status string
	}
	err := json.Unmarshal(body, &payload)
	return err == nil && payload.Error != nil && payload.Status == "failure"
}

// sanitizeGatewayBody returns a redacted excerpt of the error body, or "" if body is in ServiceNow's format.
func sanitizeGatewayBody(body []byte, redactor *redactor) string {
	if isInstanceError(body) {
		return ""
	}
	return cmp.Or(sanitizeBody(body, redactor), EmptyBody)
}

// sanitizeBody returns a redacted excerpt of body, without markup if it is HTML.
func sanitizeBody(body []byte, redactor *redactor) string {
	text := redactor.redact(string(body))
	if isHTML(body) {
		text = markupPattern.ReplaceAllString(text, " ")
	}
	return truncateToLine(redactor.redactEscaped(text))
}

func isHTML(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) }

// peekBody returns up to maxErrorBodyBytes of response's body without consuming it.
func peekBody(response *http.Response) []byte {
	buffered := bufio.NewReaderSize(response.Body, maxErrorBodyBytes)
	start, _ := buffered.Peek(maxErrorBodyBytes) // the next Read returns the same error
	response.Body = struct {
		io.Reader
		io.Closer
	}{buffered, response.Body}
	return start
}
