package provider

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

const (
	externalTokenCauses = "no OIDC provider in the instance's application registry has the token's aud claim as its " +
		"client ID; the token is not a JWT, or its issuer does not match that entry's metadata URL; " +
		"the entry verifies the JTI claim and the token has no jti, as Entra ID's has none; " +
		"or the token's user claim matches no active user"
	tokenRotationHint = "If the issuer rotates refresh tokens, this one is no longer valid: Terraform restarts the " +
		"provider to apply, and the plan has already used it. Authenticate with the client credentials grant, by " +
		"omitting refresh_token, or with oidc_audience or access_token_file."
	gatewayHint = "A gateway or proxy probably rejected the request before it reached the instance. " +
		"Check headers, and the path in instance_url."
	possibleGatewayHint = "A gateway or proxy may have sent that response. Check headers, and the path in instance_url."
)

var authFailureCauses = map[servicenow.AuthMethod]string{
	servicenow.BasicAuth: "an incorrect username or password; an account that is locked, is inactive or requires a " +
		"password change; an account that must use multi-factor authentication (MFA); or an instance that allows " +
		"basic authentication only to web-service-only accounts and holders of the role snc_basic_auth_api_access",
	servicenow.ClientCredentialsGrant: "an incorrect client_id or client_secret; the property " +
		"glide.oauth.inbound.client.credential.grant_type.enabled is not true; " +
		"or the OAuth client has no application user",
	servicenow.PasswordGrant: "an incorrect client_id, client_secret, username or password; a locked or inactive " +
		"account; an account that must use multi-factor authentication (MFA); or an instance that has disabled the " +
		"password grant with the property glide.oauth.inbound.ropc.grant_type.disabled. In that case, remove " +
		"username and password to use the client credentials grant, which requires the property " +
		"glide.oauth.inbound.client.credential.grant_type.enabled and an application user on the OAuth client",
	servicenow.RefreshGrant: "an incorrect client_id or client_secret, " +
		"or a refresh_token that has expired, was revoked or belongs to another client",
	servicenow.ExternalToken: "scopes or token_parameters that produce a token for another audience; " +
		externalTokenCauses,
	servicenow.ActionsToken: "an incorrect oidc_audience; " + externalTokenCauses,
	servicenow.TokenFile: "the token has expired and the file was not updated; the instance verifies the JTI claim, " +
		"and so accepts each token only once; " + externalTokenCauses,
	servicenow.BearerToken: "an access_token that has expired (the lifetime is 30 minutes by default), " +
		"was revoked or belongs to another instance",
	servicenow.APIKey: "an incorrect or expired api_key, " +
		"or no API access policy that accepts keys for this API (each API requires its own)",
	servicenow.MutualTLS: "a certificate that is mapped to no user or to an inactive one, " +
		"or an instance without certificate-based authentication",
}

var permanentErrorHints = map[throttle.PermanentCause]string{
	throttle.UnknownHost: "Check instance_url, any token_url, and HTTPS_PROXY if the instance is behind a proxy.",
	throttle.NotTLS: "The server does not use TLS on that port. Check the scheme and port in instance_url, " +
		"any token_url, and HTTPS_PROXY, which usually starts with http://.",
	throttle.IncompatibleTLS: "Check the host in instance_url, and that the server supports TLS 1.2 or later. " +
		"If it requires a client certificate, check client_certificate and client_key.",
	throttle.UntrustedServerCertificate: "If the server or a proxy uses a private certificate authority, " +
		"set ca_certificate.",
	throttle.ClientCertificateRequired: "The server requires a trusted client certificate. " +
		"Check client_certificate and client_key.",
	throttle.ProxyAuthFailed: "Check the user name and password in HTTPS_PROXY, and percent-encode any special " +
		"characters in them. NTLM and Kerberos are not supported. The request is not retried, because repeated " +
		"failures can lock the proxy account.",
	throttle.ProxyDenied: "Check that the proxy in HTTPS_PROXY allows this host, or add the host to NO_PROXY.",
}

// getAuthHint returns the likely causes of authErr for its authentication method.
func getAuthHint(authErr *servicenow.AuthError) string {
	causes := "Likely causes: " + authFailureCauses[authErr.Method] + ". " +
		"Authentication is not retried, because five failures can lock an account."
	switch {
	case authErr.Issuer != "" && authErr.Method == servicenow.ActionsToken:
		return `Check that the job has the permission "id-token: write" and is still running.`
	case authErr.Issuer != "" && authErr.Method == servicenow.RefreshGrant:
		return joinParagraphs(
			tokenRotationHint,
			"Otherwise check token_url, the client's credentials and the token's expiry.",
		)
	case authErr.Issuer != "":
		return "Check token_url, scopes and the client's credentials, and whether the issuer requires an audience in " +
			"token_parameters. The client must be allowed to use " + string(authErr.Method) + "."
	case authErr.Body == servicenow.EmptyBody:
		return joinParagraphs(causes, possibleGatewayHint)
	case authErr.Body != "":
		return gatewayHint + " If it rewrites the instance's error responses, also check the credentials."
	}
	return causes
}

func getAPIErrorHint(apiErr *servicenow.APIError) string {
	switch {
	case apiErr.IsForbidden() && apiErr.Message == servicenow.EmptyBody:
		return joinParagraphs(getForbiddenHint(apiErr), possibleGatewayHint)
	case apiErr.IsFromGateway:
		return gatewayHint
	}
	return getForbiddenHint(apiErr)
}

func getForbiddenHint(apiErr *servicenow.APIError) string {
	hint := "Check that the account has the role rate_limit_admin and may use this table. " +
		"It may also need the role snc_platform_rest_api_access, " +
		"or be restricted by its OAuth client's scopes or by machine identity access controls. "
	if apiErr.IsRead() {
		return hint + "A read that sorts or filters by range requires the query_range permission on that column."
	}
	return hint + "A data policy or a business rule can forbid a write, as can a rule's read-only sys_policy."
}

// getRequestHint returns the suggested fix for the request failure err, or "" if there is none.
func getRequestHint(err error) string {
	if hint, ok := permanentErrorHints[throttle.ClassifyPermanentError(err)]; ok {
		return hint
	}
	if authErr, ok := errors.AsType[*servicenow.AuthError](err); ok {
		return getAuthHint(authErr)
	}
	apiErr, isAPIError := errors.AsType[*servicenow.APIError](err)
	token, isTokenError := errors.AsType[*servicenow.TokenError](err)
	timeout, isTimeout := errors.AsType[*throttle.TimeoutError](err)
	switch {
	case errs.Is[*throttle.ProxyError](err):
		return "Check instance_url, and that the proxy in HTTPS_PROXY can reach that host."
	case isTokenError && token.Issuer != "":
		return "Check the identity provider's URL and availability, and HTTPS_PROXY if it requires a proxy."
	case errs.Is[*servicenow.QuotaError](err):
		return "Wait for the quota to reset, or create a user rule with a higher limit for Terraform's user."
	case errs.Is[*servicenow.QueueFullError](err):
		return "No rate limit rule is involved. Retry later, or decrease max_concurrent_requests."
	case errs.Is[*servicenow.RedirectError](err):
		return "Set instance_url to the instance's own URL, " +
			"and use an account that authenticates to the REST API without single sign-on."
	case errors.Is(err, servicenow.ErrHibernating):
		return "Wake it from the ServiceNow developer portal, and run Terraform again."
	case errs.Is[*lookup.HiddenError](err), errs.Is[*servicenow.MissingColumnError](err):
		return "Grant the account read access to it. Managing rules requires the role rate_limit_admin."
	case isAPIError && (apiErr.IsFromGateway || apiErr.IsForbidden()):
		return getAPIErrorHint(apiErr)
	case errs.Is[*throttle.ResponseTooLargeError](err):
		return "Decrease page_size, or increase max_response_bytes."
	case isTimeout && timeout.IsUnsent:
		return "Check instance_url, any token_url, and HTTPS_PROXY if the instance is behind a proxy."
	case isTimeout:
		return "Increase request_timeout."
	case errs.Is[*net.OpError](err), errs.Is[*net.DNSError](err):
		return "Check instance_url, and HTTPS_PROXY if the instance is behind a proxy."
	}
	return ""
}

// getRetryHint returns a hint that names the retry limit that err reached, or "" if it reached none.
func getRetryHint(err error) string {
	if maxWaitErr, ok := errors.AsType[*throttle.MaxWaitError](err); ok {
		if maxWaitErr.Wait < time.Second {
			return fmt.Sprintf(
				"The request reached max_wait (%s). Increase max_wait to retry for longer.",
				maxWaitErr.MaxWait,
			)
		}
		return fmt.Sprintf("The retry delay of %s exceeds max_wait (%s). Increase max_wait.",
			maxWaitErr.Wait.Round(time.Second), maxWaitErr.MaxWait)
	}
	if errs.Is[*throttle.CircuitOpenError](err) {
		return "The instance or a gateway appears to be unavailable. Run Terraform again once it responds. " +
			"To retry through a longer outage, increase max_attempts."
	}
	if errs.Is[*throttle.MaxAttemptsError](err) {
		return "If the failure is transient, run Terraform again or increase max_attempts."
	}
	return ""
}
