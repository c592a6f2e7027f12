package servicenow

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

const nonInstanceFormat = "in a response that is not in ServiceNow's format"

// ErrHibernating reports that the response was the HTML page of a hibernating developer instance.
var ErrHibernating = errors.New("the instance is hibernating")

// APIError reports a response with an error status.
type APIError struct {
	Request string // method and route
	Status  int
	Message string
	Detail  string
	// IsFromGateway is true for a 400, 403 or 404 that is not in ServiceNow's format. Message is then a body excerpt.
	IsFromGateway bool
}

func (e *APIError) Error() string {
	if e.IsFromGateway {
		return fmt.Sprintf("%s returned %s, %s: %s", e.Request, formatStatus(e.Status), nonInstanceFormat, e.Message)
	}
	text := fmt.Sprintf("the instance responded to %s with %s", e.Request, formatStatus(e.Status))
	for _, part := range []string{e.Message, e.Detail} {
		if part != "" {
			text += ": " + part
		}
	}
	return text
}

// IsRead reports whether the request's method was GET.
func (e *APIError) IsRead() bool { return strings.HasPrefix(e.Request, http.MethodGet+" ") }

// IsForbidden reports whether the status is 403.
func (e *APIError) IsForbidden() bool { return e.Status == http.StatusForbidden }

func formatStatus(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

// QuotaError reports a 429 from a rate limit rule. Fields that the response omitted are zero.
type QuotaError struct {
	Request string
	RuleID  string
	Limit   int64
	ResetAt time.Time
}

func (e *QuotaError) Error() string {
	text := "the quota for " + e.Request + " is exhausted"
	if e.RuleID != "" {
		text += " under rate limit rule " + e.RuleID
	}
	if e.Limit > 0 {
		text += fmt.Sprintf(" (limit %d per hour)", e.Limit)
	}
	if !e.ResetAt.IsZero() {
		text += " until " + textfmt.FormatTime(e.ResetAt)
	}
	return text
}

// QueueFullError reports a 429 that identifies no rule, which indicates a full request queue.
type QueueFullError struct {
	Request string
	Body    string // excerpt, if the body was not in ServiceNow's format
}

func (e *QueueFullError) Error() string {
	text := "the instance's request queue was full and rejected " + e.Request
	if e.Body != "" && e.Body != EmptyBody {
		text += ", or a gateway applied its own rate limit: " + e.Body
	}
	return text
}

// AuthError reports a 401 or a rejected token request. The instance's response does not specify the cause.
type AuthError struct {
	Method AuthMethod
	Status int
	Issuer string // host that rejected the token request; empty for the instance
	Body   string // excerpt, if the body was not in ServiceNow's format
}

func (e *AuthError) Error() string {
	status := formatStatus(e.Status)
	switch {
	case e.Issuer != "":
		text := fmt.Sprintf("the identity provider at %s returned %s for a token request", e.Issuer, status)
		return strings.TrimSuffix(text+": "+e.Body, ": ")
	case e.Body != "":
		return fmt.Sprintf("authentication with %s returned %s, %s: %s", e.Method, status, nonInstanceFormat, e.Body)
	}
	return fmt.Sprintf("the instance returned %s for authentication with %s", status, e.Method)
}

// TokenError reports a token request that failed for a reason other than the credentials.
type TokenError struct {
	Issuer string // host of the token endpoint; empty for the instance
	Err    error
}

func (e *TokenError) Error() string {
	if e.Issuer == "" {
		return fmt.Sprintf("the token request to the instance's %s failed: %v", tokenPath, e.Err)
	}
	return fmt.Sprintf("the token request to the identity provider at %s failed: %v", e.Issuer, e.Err)
}

func (e *TokenError) Unwrap() error { return e.Err }

// RedirectError reports a 3xx response. The client does not follow redirects.
type RedirectError struct{ Target string }

func newRedirectError(header http.Header, redactor *redactor) *RedirectError {
	target, err := url.Parse(header.Get("Location"))
	if err != nil || target.Host+target.Path == "" {
		return &RedirectError{Target: "an unspecified URL"}
	}
	// Omit the query and path parameters, which can contain session tokens.
	location, _, _ := strings.Cut(redactor.redact(target.Host+target.Path), ";")
	return &RedirectError{Target: truncateToLine(location)}
}

func (e *RedirectError) Error() string {
	return "the request was redirected to " + e.Target + ", and redirects are not followed"
}

// IncompleteResponseError reports a 2xx response whose body is not a complete result.
type IncompleteResponseError struct{ Request, Problem string }

func (e *IncompleteResponseError) Error() string {
	return fmt.Sprintf("the response to %s %s", e.Request, e.Problem)
}

// HasStatus reports whether err wraps an [*APIError] with the given status.
func HasStatus(err error, status int) bool {
	apiErr, ok := errors.AsType[*APIError](err)
	return ok && apiErr.Status == status
}

// IsLoginRejected reports whether the instance, an identity provider or a proxy rejected the credentials.
func IsLoginRejected(err error) bool {
	return errs.Is[*AuthError](err) || throttle.ClassifyPermanentError(err) == throttle.ProxyAuthFailed
}

// IsDenied reports whether err indicates that a table or API is inaccessible to the account or does not exist.
func IsDenied(err error) bool {
	missing := HasStatus(err, http.StatusBadRequest) || HasStatus(err, http.StatusNotFound)
	return errs.Is[*AuthError](err) || missing || HasStatus(err, http.StatusForbidden)
}

// MayHaveCommitted reports whether a write that failed with err may have been committed. The instance can return 403
// after a commit.
func MayHaveCommitted(err error) bool {
	return errs.Is[*throttle.IndeterminateError](err) || HasStatus(err, http.StatusForbidden)
}
