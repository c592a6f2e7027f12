package servicenow

import (
	"context"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/semaphore"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// singleUseThreshold is the number of consumed tokens at which caching stops. One may be an ordinary revocation.
const singleUseThreshold = 2

// sourceFactory returns a token source that uses the given context for its requests.
type sourceFactory func(context.Context) oauth2.TokenSource

// tokenCache caches one access token. It replaces oauth2's cache, which retains one context and cannot invalidate a
// token that the instance has rejected.
//
// An instance that verifies the JTI claim accepts each external token only once. The replacement for such a token is
// therefore never cached, and caching stops after singleUseThreshold tokens are consumed.
type tokenCache struct {
	method       AuthMethod
	source       sourceFactory
	redactor     *redactor
	now          func() time.Time
	fetchLock    *semaphore.Weighted
	rejectionErr error // guarded by fetchLock

	mu             sync.Mutex
	cachedToken    string
	renewAt        time.Time       // zero if the token has no expiry
	consumedTokens map[string]bool // rejected tokens whose replacement was accepted
}

// newTokenCache returns a cache for method, or nil if method does not use renewable tokens.
func newTokenCache(config Config, method AuthMethod, transports transports, redactor *redactor) (*tokenCache, error) {
	t := &tokenCache{
		method:         method,
		redactor:       redactor,
		now:            config.Now,
		fetchLock:      semaphore.NewWeighted(1),
		consumedTokens: map[string]bool{},
	}
	var err error
	switch method {
	case ClientCredentialsGrant, PasswordGrant, RefreshGrant, ExternalToken:
		t.source, err = newGrantSource(config, transports, redactor)
	case ActionsToken:
		t.source, err = newActionsSource(config, transports.external, redactor)
	case TokenFile:
		t.source, err = newFileSource(config.Credentials.AccessTokenFile)
	default:
		return nil, nil
	}
	return t, err
}

// getToken returns the cached token or fetches a new one. Every error is an [*throttle.UnsentError].
func (t *tokenCache) getToken(ctx context.Context) (string, error) {
	err := t.fetchLock.Acquire(ctx, 1)
	if err != nil {
		return "", markUnsent(err)
	}
	defer t.fetchLock.Release(1)
	cached := t.getCachedToken()
	if cached != "" {
		return cached, nil
	}
	token, err := t.fetchToken(ctx)
	if err != nil {
		return "", err
	}
	t.storeToken(token)
	return token.AccessToken, nil
}

// replaceToken invalidates the token rejected and returns a replacement.
func (t *tokenCache) replaceToken(ctx context.Context, rejected string) (string, error) {
	t.invalidateToken(rejected)
	if !t.hasExternalIssuer() {
		return t.getToken(ctx)
	}
	err := t.fetchLock.Acquire(ctx, 1)
	if err != nil {
		return "", markUnsent(err)
	}
	defer t.fetchLock.Release(1)
	token, err := t.fetchToken(ctx)
	if err != nil {
		return "", err
	}
	return token.AccessToken, nil
}

func (t *tokenCache) hasExternalIssuer() bool {
	return t.method == ExternalToken || t.method == ActionsToken
}

// fetchToken requests a new token, unless the issuer has already rejected the credentials. The caller must hold
// fetchLock.
func (t *tokenCache) fetchToken(ctx context.Context) (*oauth2.Token, error) {
	if t.rejectionErr != nil {
		return nil, t.rejectionErr
	}
	token, err := t.source(ctx).Token()
	if errs.Is[*AuthError](err) {
		t.rejectionErr = markUnsent(err)
	}
	if err != nil {
		return nil, markUnsent(err)
	}
	t.redactor.addSecrets(token.AccessToken, token.RefreshToken)
	return token, nil
}

// getCachedToken returns the cached token, or "" if a new one must be fetched.
func (t *tokenCache) getCachedToken() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	isExpiring := !t.renewAt.IsZero() && !t.now().Before(t.renewAt)
	singleUse := t.hasExternalIssuer() && len(t.consumedTokens) >= singleUseThreshold
	// A token file can change at any time and is inexpensive to read, so its token is not cached.
	if isExpiring || singleUse || t.method == TokenFile {
		return ""
	}
	return t.cachedToken
}

// storeToken caches token for 90% of its lifetime.
func (t *tokenCache) storeToken(token *oauth2.Token) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cachedToken = token.AccessToken
	t.renewAt = time.Time{}
	if !token.Expiry.IsZero() {
		lifetime := time.Until(token.Expiry) // oauth2 computes Expiry from the system clock
		t.renewAt = t.now().Add(lifetime / 10 * 9)
	}
}

// invalidateToken removes rejected from the cache, unless a concurrent request has already replaced it.
func (t *tokenCache) invalidateToken(rejected string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.cachedToken == rejected {
		t.cachedToken = ""
	}
}

// recordConsumed records that the instance rejected token and then accepted its replacement.
func (t *tokenCache) recordConsumed(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.consumedTokens[token] = true
}

func markUnsent(err error) error {
	if errs.Is[*throttle.UnsentError](err) {
		return err
	}
	return &throttle.UnsentError{Err: err}
}

// tokenSourceFunc adapts a function to [oauth2.TokenSource].
type tokenSourceFunc func() (*oauth2.Token, error)

func (f tokenSourceFunc) Token() (*oauth2.Token, error) { return f() }
