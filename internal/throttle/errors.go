package throttle

import (
	"errors"
	"fmt"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
)

var errNoSlot = errors.New("timed out waiting for a concurrency slot")

type sanitizedError struct {
	text string
	err  error
}

func (e sanitizedError) Error() string { return e.text }

func (e sanitizedError) Unwrap() error { return e.err }

// SanitizeError wraps err and applies sanitize to its message, because net/http errors can contain response data.
func SanitizeError(err error, sanitize func(string) string) error {
	return sanitizedError{text: sanitize(err.Error()), err: err}
}

type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// MarkTransient marks err, an error from ValidateResponse, as retryable.
func MarkTransient(err error) error { return transientError{err} }

type serverTimeoutError struct{ error }

func (e serverTimeoutError) Unwrap() error { return e.error }

// MarkServerTimeout marks err, an error from ValidateResponse, as a request that the server aborted for taking too
// long.
func MarkServerTimeout(err error) error { return serverTimeoutError{err} }

// IsServerTimeout reports whether err is from [MarkServerTimeout], or from a request that OnTimeout stopped.
func IsServerTimeout(err error) bool { return errs.Is[serverTimeoutError](err) }

// MaxAttemptsError wraps the last error of a request that reached MaxAttempts.
type MaxAttemptsError struct {
	Attempts int
	Err      error
}

func (e *MaxAttemptsError) Error() string {
	return fmt.Sprintf("request failed after attempt %d: %v", e.Attempts, e.Err)
}

func (e *MaxAttemptsError) Unwrap() error { return e.Err }

// MaxWaitError wraps the last error of a request whose next retry delay would exceed MaxWait.
type MaxWaitError struct {
	MaxWait time.Duration
	Wait    time.Duration
	Err     error
}

func (e *MaxWaitError) Error() string { return e.Err.Error() }

func (e *MaxWaitError) Unwrap() error { return e.Err }

// CircuitOpenError reports that a request was not sent or not retried because the circuit breaker is open.
type CircuitOpenError struct {
	// Cause is the error of a different request, so Unwrap does not expose it.
	Cause error
}

func (e *CircuitOpenError) Error() string {
	return "request aborted, because an earlier request exhausted its retries and no response has arrived since: " +
		e.Cause.Error()
}

// IndeterminateError wraps the error of a write that the server may have committed.
type IndeterminateError struct{ Err error }

func (e *IndeterminateError) Error() string { return e.Err.Error() }

func (e *IndeterminateError) Unwrap() error { return e.Err }

// TimeoutError reports that an attempt exceeded its timeout.
type TimeoutError struct {
	Timeout  time.Duration
	IsUnsent bool
}

func (e *TimeoutError) Error() string {
	after := e.Timeout.Round(time.Millisecond)
	if e.IsUnsent {
		return fmt.Sprintf("the request was not sent, because connection and authentication timed out after %s", after)
	}
	return fmt.Sprintf("the request timed out after %s without a complete response", after)
}

// ResponseTooLargeError reports that a decompressed response body exceeds Limit bytes.
type ResponseTooLargeError struct{ Limit int64 }

func (e *ResponseTooLargeError) Error() string {
	return fmt.Sprintf("the response is larger than %d bytes", e.Limit)
}

// LowQuotaError is the cause of a preemptive pause by adaptive throttling.
type LowQuotaError struct{ Quota Quota }

func (e *LowQuotaError) Error() string {
	text := fmt.Sprintf("only %d of %d requests remained", e.Quota.Remaining, e.Quota.Limit)
	if e.Quota.Rule != "" {
		text += " under rate limit rule " + e.Quota.Rule
	}
	return text
}
