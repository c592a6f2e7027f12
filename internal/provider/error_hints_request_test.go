package provider

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

func TestGetRequestHint_NamesOnlyApplicableCauses(t *testing.T) {
	type authError = servicenow.AuthError
	const gateway = "Check headers, and the path in instance_url"
	read := &servicenow.APIError{Request: "GET /t", Status: 403}
	write := &servicenow.APIError{Request: "PATCH /t", Status: 403}
	for name, c := range map[string]struct {
		err                  error
		expected, unexpected string
	}{
		"403 on read":          {read, "query_range", "sys_policy"},
		"403 on write":         {write, "sys_policy", "query_range"},
		"403 from API ACL":     {read, "snc_platform_rest_api_access", "gateway"},
		"403 machine identity": {write, "machine identity access controls", "gateway"},
		"403 from gateway": {
			&servicenow.APIError{Status: 403, IsFromGateway: true}, gateway, "rate_limit_admin",
		},
		"404 from gateway": {
			&servicenow.APIError{Status: 404, IsFromGateway: true}, gateway, "rate_limit_admin",
		},
		"403 with empty body": {
			&servicenow.APIError{Status: 403, Message: servicenow.EmptyBody}, gateway, "probably",
		},
		"401 from gateway": {
			&authError{Method: servicenow.BasicAuth, Body: "No key"}, gateway, "Likely causes",
		},
		"401 with empty body": {
			&authError{Method: servicenow.BasicAuth, Body: servicenow.EmptyBody}, gateway, "probably",
		},
		"basic with MFA":     {&authError{Method: servicenow.BasicAuth}, "MFA", "gateway"},
		"basic without role": {&authError{Method: servicenow.BasicAuth}, "snc_basic_auth_api_access", "OAuth"},
		"client credentials": {
			&authError{Method: servicenow.ClientCredentialsGrant}, "no application user", "MFA",
		},
		"password grant": {
			&authError{Method: servicenow.PasswordGrant}, "disabled the password grant", "gateway",
		},
		"password grant property": {
			&authError{Method: servicenow.PasswordGrant}, "glide.oauth.inbound.ropc.grant_type.disabled", "gateway",
		},
		"password grant alternative": {
			&authError{Method: servicenow.PasswordGrant}, "use the client credentials grant", "gateway",
		},
		"proxy login": {
			&servicenow.TokenError{Issuer: "idp", Err: &throttle.ProxyError{Status: 407}},
			"password in HTTPS_PROXY", "identity provider",
		},
		"proxy policy":   {&throttle.ProxyError{Status: 403}, "NO_PROXY", "password"},
		"proxy upstream": {&throttle.ProxyError{Status: 502}, "can reach that host", "password"},
		"refresh grant": {
			&authError{Method: servicenow.RefreshGrant}, "refresh_token that has expired", "MFA",
		},
		"bearer token": {
			&authError{Method: servicenow.BearerToken}, "access_token that has expired", "MFA",
		},
		"API key":               {&authError{Method: servicenow.APIKey}, "API access policy", "MFA"},
		"OIDC token audience":   {&authError{Method: servicenow.ActionsToken}, "aud claim", "MFA"},
		"external token jti":    {&authError{Method: servicenow.ExternalToken}, "has no jti", "MFA"},
		"external token issuer": {&authError{Method: servicenow.ExternalToken}, "metadata URL", "MFA"},
		"token file":            {&authError{Method: servicenow.TokenFile}, "accepts each token only once", "MFA"},
		"issuer rejection":      {&authError{Issuer: "idp"}, "an audience in token_parameters", "Likely causes"},
		"issuer unavailable": {
			&servicenow.TokenError{Issuer: "idp"}, "identity provider's URL", "instance_url",
		},
		"unknown CA":       {&tls.CertificateVerificationError{}, "set ca_certificate", "client_key"},
		"quota":            {&servicenow.QuotaError{}, "higher limit", "max_concurrent_requests"},
		"full queue":       {&servicenow.QueueFullError{}, "No rate limit rule is involved", "higher limit"},
		"redirect":         {&servicenow.RedirectError{}, "single sign-on", "HTTPS_PROXY"},
		"hibernation":      {servicenow.ErrHibernating, "developer portal", "instance_url"},
		"missing column":   {&servicenow.MissingColumnError{}, "read access", "gateway"},
		"large response":   {&throttle.ResponseTooLargeError{}, "or increase max_response_bytes", "timeout"},
		"connect timeout":  {&throttle.TimeoutError{IsUnsent: true}, "HTTPS_PROXY", "page_size"},
		"response timeout": {&throttle.TimeoutError{}, "Increase request_timeout", "HTTPS_PROXY"},
		"502, then DNS error": {
			fmt.Errorf("%w; then %w", &servicenow.APIError{Status: 502}, &net.DNSError{}), "Check instance_url", "role",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if hint := getRequestHint(
				c.err,
			); !strings.Contains(hint, c.expected) ||
				strings.Contains(hint, c.unexpected) {
				t.Errorf("getRequestHint() = %q, expected it to contain %q and not %q", hint, c.expected, c.unexpected)
			}
		})
	}
}

func TestGetRetryHint_NamesExhaustedLimit(t *testing.T) {
	for expected, err := range map[string]error{
		"The retry delay of 30m0s exceeds max_wait (10m0s)": &throttle.MaxWaitError{
			MaxWait: 10 * time.Minute, Wait: 30 * time.Minute,
		},
		"reached max_wait (10m0s)":  &throttle.MaxWaitError{MaxWait: 10 * time.Minute},
		"appears to be unavailable": &throttle.CircuitOpenError{},
		"If the failure is transient, run Terraform again or increase max_attempts": &throttle.MaxAttemptsError{},
	} {
		t.Run(expected, func(t *testing.T) {
			if hint := getRetryHint(err); !strings.Contains(hint, expected) {
				t.Errorf("getRetryHint() = %q, expected it to contain %q", hint, expected)
			}
		})
	}
}
