package throttle

import (
	"errors"
	"net/http"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
)

// attemptResult is the result of one attempt.
type attemptResult struct {
	response        Response
	err             error
	isRetryable     bool
	isTimeout       bool // the server received the request and did not complete it in time
	mayHaveExecuted bool // the attempt failed, but the server may have executed it
	status          int  // HTTP status, even if the body was truncated; 0 without a response
}

func (r attemptResult) isThrottled() bool { return r.response.Status == http.StatusTooManyRequests }

// hasServerResponse reports whether the origin server responded. A 502, 503 or 504 may come from a gateway whose
// upstream is unavailable.
func (r attemptResult) hasServerResponse() bool {
	switch r.status {
	case 0, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false
	}
	return true
}

// isUnavailable reports whether the attempt's failure indicates that the server is unavailable.
func (r attemptResult) isUnavailable() bool {
	return r.isRetryable && !r.hasServerResponse() && !r.isThrottled()
}

// classifyResponse returns the result for a complete response. validationErr is the return value of ValidateResponse.
func classifyResponse(response Response, validationErr error) attemptResult {
	result := attemptResult{response: response, status: response.Status, err: validationErr}
	if validationErr == nil {
		return result
	}
	switch response.Status {
	case http.StatusTooManyRequests, http.StatusTooEarly:
		result.isRetryable = true
	case http.StatusRequestTimeout, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		result.isRetryable = true
		result.mayHaveExecuted = true
	default:
		isRejected := response.Status >= 300 && response.Status < 500
		result.isRetryable = errs.Is[transientError](validationErr)
		result.mayHaveExecuted = result.isRetryable || !isRejected
	}
	return result
}

// classifyError returns the result for an attempt that failed with err before a complete response was read.
func classifyError(err error) attemptResult {
	if isPermanentError(err) {
		return attemptResult{err: err}
	}
	if unsent, ok := errors.AsType[*UnsentError](err); ok {
		return attemptResult{response: unsent.Response, err: err, isRetryable: true}
	}
	return attemptResult{err: err, isRetryable: !errs.Is[*ResponseTooLargeError](err), mayHaveExecuted: true}
}
