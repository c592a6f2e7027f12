package servicenow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

var (
	transientConflictPattern = regexp.MustCompile(
		`(?i)try again|please retry|retry later|temporar|(^|[^-\w])transient|deadlock|lock wait|concurrent`)
	transactionQuotaPattern = regexp.MustCompile(`(?i)maximum execution time exceeded`)
	quotaDetailPattern      = regexp.MustCompile(`(?i)rate limit of (\d+) requests`)
	// gatewayErrorStatuses are the statuses that a gateway returns for a missing header or an incorrect prefix.
	gatewayErrorStatuses = []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound}
)

// envelope is the top-level JSON object of every response.
type envelope struct {
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Message string `json:"message"`
		Detail  string `json:"detail"`
	} `json:"error"`
}

// getError returns the unredacted message and detail of the envelope's error, if any.
func (e envelope) getError() (message, detail string) {
	if e.Error == nil {
		return "", ""
	}
	return e.Error.Message, e.Error.Detail
}

func (r request) name() string { return r.method + " " + r.route }

// validateResponse decodes the result of response, or returns an error if it is not a complete, successful result.
// Several kinds of failure have status 200.
func (r request) validateResponse(response throttle.Response, redactor *redactor) error {
	var body envelope
	malformed := json.Unmarshal(response.Body, &body) != nil
	message, detail := body.getError()
	isResultMissing := len(body.Result) == 0 || string(body.Result) == "null"

	switch {
	case response.Status == http.StatusTooManyRequests:
		return newThrottledError(r.name(), response, detail, redactor)
	case isRedirect(response.Status):
		return newRedirectError(response.Header, redactor)
	case malformed && bytes.Contains(response.Body, []byte("instance-hibernating-page")):
		return ErrHibernating
	case response.Status >= 400:
		return r.newAPIError(response, body, redactor)
	case response.Status == http.StatusAccepted:
		return r.newIncompleteError("was 202 Accepted, which means that too many requests were waiting on one session")
	case response.Status == http.StatusNoContent && r.decodeResult == nil:
		return nil
	case isHTML(response.Body):
		const problem = "was HTML instead of JSON, such as a login page or a proxy's error page"
		return &IncompleteResponseError{Request: r.name(), Problem: problem}
	case malformed:
		const problem = "was truncated or is not JSON, which can be caused by the " +
			"instance's 60-second transaction quota"
		return throttle.MarkServerTimeout(r.newIncompleteError(problem))
	case body.Error != nil:
		return throttle.MarkServerTimeout(r.newIncompleteError("was partial: " + redactor.sanitize(message+" "+detail)))
	case r.decodeResult == nil || isResultMissing:
		return r.newIncompleteError("did not contain the expected result")
	}
	err := r.decodeResult(body.Result, response.Header)
	if err != nil {
		return r.newIncompleteError("had an unexpected format: " + redactor.sanitize(err.Error()))
	}
	return nil
}

// newIncompleteError returns a retryable [*IncompleteResponseError].
func (r request) newIncompleteError(problem string) error {
	return throttle.MarkTransient(&IncompleteResponseError{Request: r.name(), Problem: problem})
}

func (r request) newAPIError(response throttle.Response, body envelope, redactor *redactor) error {
	if slices.Contains(gatewayErrorStatuses, response.Status) {
		gatewayBody := sanitizeGatewayBody(response.Body, redactor)
		if gatewayBody != "" {
			return &APIError{Request: r.name(), Status: response.Status, Message: gatewayBody, IsFromGateway: true}
		}
	}
	message, detail := body.getError()
	err := &APIError{
		Request: r.name(),
		Status:  response.Status,
		Message: redactor.sanitize(message),
		Detail:  redactor.sanitize(detail),
	}
	if response.Status == http.StatusInternalServerError && transactionQuotaPattern.Match(response.Body) {
		return throttle.MarkServerTimeout(err)
	}
	if response.Status == http.StatusConflict && transientConflictPattern.Match(response.Body) {
		return throttle.MarkTransient(err)
	}
	return err
}

// newThrottledError returns a [*QuotaError] or a [*QueueFullError] for a 429. It also inspects detail, because some
// releases omit the X-RateLimit headers.
func newThrottledError(name string, response throttle.Response, detail string, redactor *redactor) error {
	quota := response.ParseQuota()
	inHeaders := quota.Rule != "" || quota.Limit != 0 || quota.ResetIn != 0
	inBody := quotaDetailPattern.FindStringSubmatch(detail)
	if !inHeaders && inBody == nil {
		return &QueueFullError{Request: name, Body: sanitizeGatewayBody(response.Body, redactor)}
	}
	err := &QuotaError{Request: name, RuleID: redactor.sanitize(quota.Rule), Limit: quota.Limit}
	if inBody != nil {
		err.Limit, _ = strconv.ParseInt(inBody[1], 10, 64)
	}
	wait := cmp.Or(quota.ResetIn, response.ParseRetryAfter())
	if wait > 0 {
		err.ResetAt = response.ParseDate().Add(wait)
	}
	return err
}

func isRedirect(status int) bool { return status >= 300 && status < 400 }
