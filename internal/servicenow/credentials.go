package servicenow

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
)

// Credentials holds the settings of one authentication method. A client certificate can be used alone or with any other
// method.
type Credentials struct {
	Username, Password                   string
	ClientID, ClientSecret, RefreshToken string
	TokenURL                             string // external token endpoint; empty for the instance's
	Scopes                               string // space-separated
	TokenParameters                      string // URL-encoded
	AccessToken, AccessTokenFile         string
	OIDCAudience                         string
	APIKey                               string
	ClientCertificate, ClientKey         string
}

// AuthMethod is an authentication method.
type AuthMethod string

// Values of AuthMethod, worded for use in error messages.
const (
	BasicAuth              AuthMethod = "basic authentication"
	ClientCredentialsGrant AuthMethod = "the OAuth client credentials grant"
	PasswordGrant          AuthMethod = "the OAuth password grant"
	RefreshGrant           AuthMethod = "the OAuth refresh token grant"
	ExternalToken          AuthMethod = "a token from token_url"
	ActionsToken           AuthMethod = "the job's OIDC token"
	TokenFile              AuthMethod = "the token in access_token_file"
	BearerToken            AuthMethod = "a bearer token"
	APIKey                 AuthMethod = "an API key"
	MutualTLS              AuthMethod = "a client certificate"
)

// trimWhitespace returns c without the whitespace that files and secret stores add. Passwords and client secrets keep
// their spaces and lose only trailing newlines.
func (c Credentials) trimWhitespace() Credentials {
	for _, field := range []*string{
		&c.Username, &c.ClientID, &c.RefreshToken, &c.TokenURL, &c.TokenParameters, &c.AccessTokenFile,
		&c.OIDCAudience, &c.APIKey,
	} {
		*field = strings.TrimSpace(*field)
	}
	c.AccessToken = trimToken(c.AccessToken)
	c.Password = strings.TrimRight(c.Password, "\r\n")
	c.ClientSecret = strings.TrimRight(c.ClientSecret, "\r\n")
	return c
}

func trimToken(text string) string { return strings.TrimPrefix(strings.TrimSpace(text), "Bearer ") }

// listSecrets returns the values that must be redacted from messages.
func (c Credentials) listSecrets() []string {
	values := []string{c.Password, c.ClientSecret, c.RefreshToken, c.AccessToken, c.APIKey}
	if c.Password != "" {
		values = append(values, base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password)))
	}
	if c.ClientSecret != "" {
		inHeader := url.QueryEscape(c.ClientID) + ":" + url.QueryEscape(c.ClientSecret)
		values = append(values, base64.StdEncoding.EncodeToString([]byte(inHeader)))
	}
	return values
}

func (c Credentials) hasUser() bool { return c.Username != "" || c.Password != "" }

func (c Credentials) hasOAuthClient() bool {
	return c.ClientID+c.ClientSecret+c.RefreshToken+c.TokenURL+c.Scopes+c.TokenParameters != ""
}

func (c Credentials) selectMethod() (AuthMethod, error) {
	err := c.validate()
	if err != nil {
		return "", err
	}
	switch {
	case c.AccessToken != "":
		return BearerToken, nil
	case c.AccessTokenFile != "":
		return TokenFile, nil
	case c.OIDCAudience != "":
		return ActionsToken, nil
	case c.APIKey != "":
		return APIKey, nil
	case c.TokenURL != "":
		return ExternalToken, nil
	case c.hasOAuthClient():
		return c.selectGrant(), nil
	case c.hasUser():
		return BasicAuth, nil
	case c.ClientCertificate != "":
		return MutualTLS, nil
	}
	return "", errors.New("no credentials are set; set username and password, client_id and client_secret, " +
		"oidc_audience, access_token_file, access_token, api_key, or client_certificate and client_key")
}

// selectGrant returns the OAuth grant type that matches the fields set in c.
func (c Credentials) selectGrant() AuthMethod {
	switch {
	case c.RefreshToken != "":
		return RefreshGrant
	case c.hasUser():
		return PasswordGrant
	}
	return ClientCredentialsGrant
}

// validate returns an error if c is incomplete or combines two authentication methods.
func (c Credentials) validate() error {
	standalone := c.listStandaloneSettings()
	hasOthers := len(standalone) > 1 || c.hasUser() || c.hasOAuthClient()
	isUserComplete := c.Username != "" && c.Password != ""
	isClientComplete := c.ClientID != "" && c.ClientSecret != ""
	switch {
	case len(standalone) > 0 && hasOthers:
		return fmt.Errorf("%s cannot be combined with other credentials", standalone[0])
	case strings.ContainsFunc(c.AccessToken+c.APIKey, unicode.IsControl):
		return errors.New("access_token and api_key cannot contain line breaks or other control characters")
	case c.hasUser() && !isUserComplete:
		return errors.New("username and password must be set together")
	case c.TokenURL+c.Scopes+c.TokenParameters != "" && !isClientComplete:
		return errors.New("token_url, scopes and token_parameters are for OAuth, which requires both client_id and " +
			"client_secret")
	case c.hasOAuthClient() && !isClientComplete:
		return errors.New("OAuth requires both client_id and client_secret")
	case c.hasUser() && c.RefreshToken != "":
		return errors.New("refresh_token cannot be combined with username and password")
	}
	return nil
}

// listStandaloneSettings returns the names of the non-empty settings that are each a complete authentication method.
func (c Credentials) listStandaloneSettings() []string {
	var names []string
	for _, setting := range []struct{ name, value string }{
		{"access_token", c.AccessToken},
		{"access_token_file", c.AccessTokenFile},
		{"oidc_audience", c.OIDCAudience},
		{"api_key", c.APIKey},
	} {
		if setting.value != "" {
			names = append(names, setting.name)
		}
	}
	return names
}
