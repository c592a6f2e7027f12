package simulator

import (
	"net/http"
	"net/url"
	"strings"
	"time"
)

// TokenEndpoint is the target of OAuth token requests.
const TokenEndpoint = "the OAuth token endpoint"

// IssuedTokenPrefix is the prefix of every access token that the instance issues.
const IssuedTokenPrefix = "simulator-issued-"

type token struct {
	user      string
	expiresAt time.Time
	singleUse bool // set if the instance verifies the jti claim
}

// RevokeTokens invalidates every access token that the instance or an identity provider has issued.
func (in *Instance) RevokeTokens() { in.withLock(func() { clear(in.tokens) }) }

// authenticate returns the active user that r authenticates as, or nil.
func (in *Instance) authenticate(r *http.Request) Row {
	name := in.resolveUserName(r)
	user := in.tables[UsersTable].findRow("user_name", name)
	if name == "" || user["active"] != "true" {
		return nil
	}
	return user
}

// resolveUserName returns the user_name for the credentials in r, or "" if they are invalid.
func (in *Instance) resolveUserName(r *http.Request) string {
	user, password, basic := r.BasicAuth()
	bearer := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	issued, isIssued := in.tokens[bearer]
	hasClientCertificate := r.TLS != nil && len(r.TLS.VerifiedChains) > 0
	switch {
	case basic && password == Password:
		return user
	case isIssued && in.now().Before(issued.expiresAt):
		if issued.singleUse {
			delete(in.tokens, bearer)
		}
		return issued.user
	case bearer == AccessToken, r.Header.Get("X-Sn-Apikey") == APIKey:
		return ServiceAccount
	case bearer == "" && hasClientCertificate:
		return r.TLS.VerifiedChains[0][0].Subject.CommonName
	}
	return ""
}

func (in *Instance) issueToken(form url.Values) Response {
	user := ServiceAccount
	valid := form.Get("client_id") == ClientID && form.Get("client_secret") == ClientSecret
	switch form.Get("grant_type") {
	case "client_credentials":
	case "password":
		user = form.Get("username")
		valid = valid && form.Get("password") == Password && !in.options.DisablesPasswordGrant
	case "refresh_token":
		valid = valid && form.Get("refresh_token") == RefreshToken
	default:
		valid = false
	}
	if !valid {
		in.traffic.FailedLoginCount++
		return newJSONResponse(
			http.StatusUnauthorized,
			Row{"error": "server_error", "error_description": "access_denied"},
		)
	}
	accessToken := IssuedTokenPrefix + newSysID()
	in.tokens[accessToken] = token{user: user, expiresAt: in.now().Add(in.options.TokenLifetime)}
	return newJSONResponse(http.StatusOK, map[string]any{
		"access_token":  accessToken,
		"refresh_token": RefreshToken,
		"token_type":    "Bearer",
		"expires_in":    int(in.options.TokenLifetime.Seconds()),
	})
}
