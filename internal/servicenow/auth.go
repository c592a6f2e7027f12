package servicenow

import (
	"context"
	"net/http"
	"path"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

const apiKeyHeader = "X-Sn-Apikey"

// authTransport adds credentials to each attempt. Five failed logins can lock an account, so it serializes requests
// until the instance has accepted the credentials, and sends none after a rejection.
type authTransport struct {
	method      AuthMethod
	credentials Credentials
	tokens      *tokenCache // nil unless the method uses renewable tokens
	redactor    *redactor
	next        http.RoundTripper
	probeLock   *semaphore.Weighted

	mu                sync.Mutex
	acceptedResources map[string]bool // keyed by getResourcePath
	rejectionErr      error
}

func newAuthTransport(config Config, transports transports, redactor *redactor) (*authTransport, error) {
	method, err := config.Credentials.selectMethod()
	if err != nil {
		return nil, err
	}
	tokens, err := newTokenCache(config, method, transports, redactor)
	if err != nil {
		return nil, err
	}
	return &authTransport{
		method:            method,
		credentials:       config.Credentials,
		tokens:            tokens,
		redactor:          redactor,
		next:              &sessionPool{next: transports.instance, redactor: redactor},
		probeLock:         semaphore.NewWeighted(1),
		acceptedResources: map[string]bool{},
	}, nil
}

func (a *authTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	releaseProbe, err := a.waitForProbe(req.Context())
	if err != nil {
		return nil, err
	}
	defer releaseProbe()

	response, err := a.sendAuthenticated(req)
	if err != nil {
		a.recordProxyRejection(err)
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusOK, http.StatusCreated, http.StatusNoContent:
		a.recordAcceptance(req)
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		// An error from a gateway does not show that the credentials are valid.
		if isInstanceError(peekBody(response)) {
			a.recordAcceptance(req)
		}
	case http.StatusUnauthorized:
		gatewayBody := sanitizeGatewayBody(peekBody(response), a.redactor)
		_ = response.Body.Close()
		return nil, a.recordRejection(req, &AuthError{Method: a.method, Status: response.StatusCode, Body: gatewayBody})
	}
	return response, nil
}

func (a *authTransport) waitForProbe(ctx context.Context) (releaseProbe func(), err error) {
	err = a.probeLock.Acquire(ctx, 1)
	if err != nil {
		return nil, &throttle.UnsentError{Err: err}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	isUnverified := len(a.acceptedResources) == 0 && a.rejectionErr == nil
	if isUnverified {
		return func() { a.probeLock.Release(1) }, nil
	}
	a.probeLock.Release(1)
	return func() {}, a.rejectionErr
}

func (a *authTransport) recordAcceptance(req *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.acceptedResources[getResourcePath(req)] = true
}

func (a *authTransport) recordRejection(req *http.Request, authErr *AuthError) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := throttle.MarkPermanent(authErr)
	// If only other resources have accepted the credentials, the 401 may come from this resource's access policy.
	isAcceptedOnlyElsewhere := len(a.acceptedResources) > 0 && !a.acceptedResources[getResourcePath(req)]
	if !isAcceptedOnlyElsewhere {
		a.rejectionErr = err
	}
	return err
}

// recordProxyRejection stops all later requests if err is a failed proxy login, which can also lock an account.
func (a *authTransport) recordProxyRejection(err error) {
	if throttle.ClassifyPermanentError(err) == throttle.ProxyAuthFailed {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.rejectionErr = err
	}
}

// getResourcePath returns req's path without a record ID.
func getResourcePath(req *http.Request) string {
	if req.Method == http.MethodPatch || req.Method == http.MethodDelete {
		return path.Dir(req.URL.Path)
	}
	return req.URL.Path
}

func (a *authTransport) sendAuthenticated(req *http.Request) (*http.Response, error) {
	if a.tokens != nil {
		return a.sendWithTokenRenewal(req)
	}
	authenticated := req.Clone(req.Context())
	switch a.method {
	case BasicAuth:
		authenticated.SetBasicAuth(a.credentials.Username, a.credentials.Password)
	case APIKey:
		authenticated.Header.Set(apiKeyHeader, a.credentials.APIKey)
	case BearerToken:
		authenticated.Header.Set("Authorization", "Bearer "+a.credentials.AccessToken)
	}
	return a.next.RoundTrip(authenticated)
}

// sendWithTokenRenewal sends req. If the response is a 401, it resends req once with a new token.
func (a *authTransport) sendWithTokenRenewal(req *http.Request) (*http.Response, error) {
	token, err := a.tokens.getToken(req.Context())
	if err != nil {
		return nil, err
	}
	response, err := a.sendWithToken(req, token)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	_ = response.Body.Close()

	replacement, err := a.tokens.replaceToken(req.Context(), token)
	if err != nil {
		return nil, err
	}
	response, err = a.sendWithToken(req, replacement)
	if err == nil && response.StatusCode != http.StatusUnauthorized {
		a.tokens.recordConsumed(token)
	}
	return response, err
}

func (a *authTransport) sendWithToken(req *http.Request, token string) (*http.Response, error) {
	authenticated := req.Clone(req.Context())
	authenticated.Header.Set("Authorization", "Bearer "+token)
	if req.GetBody != nil {
		body, err := req.GetBody()
		if err != nil {
			return nil, &throttle.UnsentError{Err: err}
		}
		authenticated.Body = body
	}
	return a.next.RoundTrip(authenticated)
}
