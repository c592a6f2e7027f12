package servicenow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

const tokenPath = "/oauth_token.do"

// issuer is a server that issues access tokens.
type issuer struct {
	host      string // empty for the instance
	method    AuthMethod
	transport http.RoundTripper
	redactor  *redactor
	now       func() time.Time
}

func (i issuer) newHTTPClient() *http.Client {
	return &http.Client{Transport: i.transport, CheckRedirect: throttle.DisableRedirects}
}

// newSource wraps request in a token source whose errors contain no secrets.
func (i issuer) newSource(request func(context.Context) (*oauth2.Token, error)) sourceFactory {
	return func(ctx context.Context) oauth2.TokenSource {
		return tokenSourceFunc(func() (*oauth2.Token, error) {
			client := i.newHTTPClient()
			guard := &authStyleGuard{next: client.Transport}
			client.Transport = guard
			token, err := request(context.WithValue(ctx, oauth2.HTTPClient, client))
			if err == nil {
				return token, nil
			}
			err = i.convertError(err)
			if authErr, ok := errors.AsType[*AuthError](err); ok && len(guard.responseBodies) > 1 {
				authErr.Body = fmt.Sprintf("%s with the secret in a header, and %s with it in the body",
					sanitizeGatewayBody(guard.responseBodies[0], i.redactor), authErr.Body)
			}
			return nil, err
		})
	}
}

// convertError maps err to one of this package's errors, because oauth2's errors contain the unredacted response.
func (i issuer) convertError(err error) error {
	if errorResponse, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return i.convertErrorResponse(errorResponse)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return &TokenError{Issuer: i.host, Err: urlErr.Err}
	}
	problem := "the response contained no access token"
	if i.host == "" {
		problem += ", which can be caused by a hibernating developer instance"
	}
	return &TokenError{Issuer: i.host, Err: errors.New(problem)}
}

func (i issuer) convertErrorResponse(errorResponse *oauth2.RetrieveError) error {
	status := errorResponse.Response.StatusCode
	response := throttle.Response{Status: status, Header: errorResponse.Response.Header, ReceivedAt: i.now()}
	isThrottled := status == http.StatusTooManyRequests
	switch {
	case isThrottled && i.host == "":
		return &throttle.UnsentError{
			Err:      newThrottledError("POST "+tokenPath, response, "", i.redactor),
			Response: response,
		}
	case isThrottled, status >= 500, status == http.StatusRequestTimeout:
		failure := &TokenError{Issuer: i.host, Err: fmt.Errorf("status %s", formatStatus(status))}
		return &throttle.UnsentError{Err: failure, Response: response}
	case isRedirect(status):
		return throttle.MarkPermanent(&TokenError{Issuer: i.host, Err: newRedirectError(response.Header, i.redactor)})
	}
	rejection := &AuthError{Method: i.method, Issuer: i.host, Status: status}
	isInstanceFormat := i.host == "" && errorResponse.ErrorDescription == "access_denied"
	if !isInstanceFormat {
		rejection.Body = sanitizeGatewayBody(errorResponse.Body, i.redactor)
	}
	return throttle.MarkPermanent(rejection)
}

// authStyleGuard is the transport of one token request. After any failure, oauth2 retries with the other client
// authentication style and returns only the second error, which would mask a transient failure or an invalid refresh
// token. The guard allows that retry only if the first response may be a client authentication error.
type authStyleGuard struct {
	next     http.RoundTripper
	finalErr error
	// responseBodies holds a prefix of each body, because either response may contain the cause.
	responseBodies [][]byte
}

func (t *authStyleGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.finalErr != nil {
		return nil, t.finalErr
	}
	response, err := t.next.RoundTrip(req)
	if err != nil {
		t.finalErr = err
		return nil, err
	}
	body := peekBody(response)
	t.responseBodies = append(t.responseBodies, body)
	isClientAccepted := bytes.Contains(body, []byte("invalid_grant")) || bytes.Contains(body, []byte("invalid_scope"))
	clientErrorStatuses := []int{http.StatusOK, http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}
	if isClientAccepted || !slices.Contains(clientErrorStatuses, response.StatusCode) {
		t.finalErr = &oauth2.RetrieveError{Response: response, Body: body}
	}
	return response, nil
}
