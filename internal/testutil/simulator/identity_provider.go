package simulator

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"
)

// The configuration of an [IdentityProvider].
const (
	// Audience is the client ID of the provider's entry in the instance's application registry.
	Audience = "api://simulator"
	// Scope is the OAuth scope that requests a token for Audience.
	Scope                = Audience + "/.default"
	ExternalClientID     = "outside-client"
	ExternalClientSecret = "outside-client-secret"
	// JobToken is the request token of a GitHub Actions job.
	JobToken = "simulator-job-token"
	// ExternalTokenMarker is a substring of every token that an identity provider issues.
	ExternalTokenMarker = "simulator-signature-"
)

// IdentityOptions configures an [IdentityProvider].
type IdentityOptions struct {
	TokenLifetime time.Duration
	// VerifyJTI makes the instance accept each token only once.
	VerifyJTI bool
	// RequiresSecretInHeader reads the client credentials from a Basic header instead of the request body.
	RequiresSecretInHeader bool
	// RequiresAudience requires the audience parameter instead of [Scope].
	RequiresAudience bool
}

// IdentityProvider is an external token issuer on loopback that one instance trusts. It serves the OAuth client
// credentials and refresh token grants, and GitHub Actions OIDC tokens.
type IdentityProvider struct {
	TokenURL string

	instance *Instance
	options  IdentityOptions
	server   *httptest.Server

	mu              sync.Mutex
	requestDumps    []string
	failureStatuses []int
	// refreshToken is rotated on each use. Its initial value is [RefreshToken].
	refreshToken string
}

// StartIdentityProvider starts an identity provider whose tokens for [Audience] authenticate as [ServiceAccount].
func (in *Instance) StartIdentityProvider(options IdentityOptions) *IdentityProvider {
	p := &IdentityProvider{instance: in, options: options, refreshToken: RefreshToken}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /oauth2/token", p.serveGrant)
	mux.HandleFunc("GET /job/idtoken", p.serveJobToken)
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		failureStatus := p.recordRequest(r)
		if failureStatus != 0 {
			w.WriteHeader(failureStatus)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	p.TokenURL = p.server.URL + "/oauth2/token"
	return p
}

// Close stops the provider.
func (p *IdentityProvider) Close() { p.server.Close() }

// JobEnvironment returns the environment variables of a GitHub Actions job that can request OIDC tokens.
func (p *IdentityProvider) JobEnvironment() []string {
	return []string{
		"ACTIONS_ID_TOKEN_REQUEST_URL=" + p.server.URL + "/job/idtoken?api-version=2.0",
		"ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + JobToken,
	}
}

// InjectFailures makes the next requests fail with statuses, one status per request.
func (p *IdentityProvider) InjectFailures(statuses ...int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failureStatuses = statuses
}

// RequestDumps returns every request received, in wire format with headers and body.
func (p *IdentityProvider) RequestDumps() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requestDumps)
}

// IssueToken returns a JWT for audience. The instance looks tokens up by value, so the signature is a placeholder.
func (p *IdentityProvider) IssueToken(audience string) string {
	in := p.instance
	expires := in.now().Add(p.options.TokenLifetime)
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(
		nil,
		`{"sub":%q,"aud":%q,"exp":%d,"jti":%q}`,
		ServiceAccount,
		audience,
		expires.Unix(),
		newSysID(),
	)
	jwt := encode([]byte(`{"alg":"RS256"}`)) + "." + encode(claims) + "." + ExternalTokenMarker + newSysID()
	if audience == Audience {
		in.withLock(func() {
			in.tokens[jwt] = token{user: ServiceAccount, expiresAt: expires, singleUse: p.options.VerifyJTI}
		})
	}
	return jwt
}

func (p *IdentityProvider) recordRequest(r *http.Request) (failureStatus int) {
	dump, _ := httputil.DumpRequest(r, true) // the handler reports a truncated request
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requestDumps = append(p.requestDumps, string(dump))
	if len(p.failureStatuses) > 0 {
		failureStatus = p.failureStatuses[0]
		p.failureStatuses = p.failureStatuses[1:]
	}
	return failureStatus
}

func (p *IdentityProvider) serveGrant(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	client, secret := r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	if p.options.RequiresSecretInHeader {
		client, secret, _ = r.BasicAuth()
	}
	if client != ExternalClientID || secret != ExternalClientSecret {
		description := "Invalid client credentials: " + cmp.Or(r.Header.Get("Authorization"), secret)
		writeJSON(w, http.StatusUnauthorized, Row{"error": "invalid_client", "error_description": description})
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if errorCode := p.validateGrant(r.PostForm); errorCode != "" {
		writeJSON(w, http.StatusBadRequest, Row{"error": errorCode})
		return
	}
	body := map[string]any{
		"access_token": p.IssueToken(Audience),
		"token_type":   "Bearer",
		"expires_in":   int(p.options.TokenLifetime.Seconds()),
	}
	if r.PostForm.Has("refresh_token") {
		p.refreshToken = ExternalTokenMarker + newSysID()
		body["refresh_token"] = p.refreshToken
	}
	writeJSON(w, http.StatusOK, body)
}

func (p *IdentityProvider) validateGrant(form url.Values) string {
	switch grant := form.Get("grant_type"); {
	case grant == "refresh_token" && form.Get("refresh_token") != p.refreshToken:
		return "invalid_grant"
	case grant == "refresh_token":
	case grant != "client_credentials":
		return "unsupported_grant_type"
	case p.options.RequiresAudience && form.Get("audience") != Audience:
		return "access_denied"
	case !p.options.RequiresAudience && form.Get("scope") != Scope:
		return "invalid_scope"
	}
	return ""
}

func (p *IdentityProvider) serveJobToken(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	authorization := r.Header.Get("Authorization")
	switch {
	case authorization != "Bearer "+JobToken:
		writeJSON(w, http.StatusUnauthorized, Row{"message": "Invalid job token: " + authorization})
	case query.Get("api-version") == "":
		writeJSON(w, http.StatusBadRequest, Row{"message": "Missing query parameter api-version"})
	default:
		writeJSON(w, http.StatusOK, Row{"value": p.IssueToken(query.Get("audience"))})
	}
}
