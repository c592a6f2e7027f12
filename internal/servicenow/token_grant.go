package servicenow

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// reservedParameters are derived from the credentials, so token_parameters must not contain them.
var reservedParameters = []string{"grant_type", "client_id", "client_secret", "scope", "username", "password",
	"refresh_token"}

// grantClient requests OAuth tokens. It is not safe for concurrent use. It uses clientcredentials.Config for every
// grant type, because no other oauth2 configuration accepts custom parameters.
type grantClient struct{ config clientcredentials.Config }

// newGrantSource returns a source that requests tokens from token_url, or from the instance if that is empty.
func newGrantSource(config Config, transports transports, redactor *redactor) (sourceFactory, error) {
	credentials := config.Credentials
	parameters, err := parseTokenParameters(credentials.TokenParameters, redactor)
	if err != nil {
		return nil, err
	}
	g := &grantClient{config: clientcredentials.Config{
		ClientID:       credentials.ClientID,
		ClientSecret:   credentials.ClientSecret,
		TokenURL:       config.URL.String() + tokenPath,
		Scopes:         strings.Fields(credentials.Scopes),
		EndpointParams: parameters,
		AuthStyle:      oauth2.AuthStyleInParams, // auto-detection could cause a failed login
	}}
	switch credentials.selectGrant() {
	case PasswordGrant:
		parameters.Set("grant_type", "password")
		parameters.Set("username", credentials.Username)
		parameters.Set("password", credentials.Password)
	case RefreshGrant:
		parameters.Set("grant_type", "refresh_token")
		parameters.Set("refresh_token", credentials.RefreshToken)
		g.config.Scopes = nil // the refresh token determines the scopes
	}

	server := issuer{
		method:    credentials.selectGrant(),
		transport: transports.instance,
		redactor:  redactor,
		now:       config.Now,
	}
	if credentials.TokenURL != "" {
		parsedURL, err := parseSecureURL(credentials.TokenURL, errInvalidURL)
		if err != nil {
			return nil, fmt.Errorf("token_url is invalid: %w", err)
		}
		g.config.TokenURL, g.config.AuthStyle = parsedURL.String(), oauth2.AuthStyleAutoDetect
		server.host, server.transport = parsedURL.Host, transports.external
	}
	return server.newSource(g.fetchToken), nil
}

// parseTokenParameters parses text as a URL query. Its errors omit text, which may contain a secret.
func parseTokenParameters(text string, redactor *redactor) (url.Values, error) {
	parameters, err := url.ParseQuery(text)
	for name, values := range parameters {
		if slices.Contains(reservedParameters, name) {
			return nil, fmt.Errorf("token_parameters cannot contain %s, which the provider sets from its other "+
				"settings", name)
		}
		if name == "" || slices.Contains(values, "") {
			err = errors.New("empty name or value")
		}
		redactor.addCustomValues(values...)
	}
	if err != nil {
		return nil, errors.New("each entry of token_parameters requires a name and a value; in the environment, " +
			"use URL query syntax, such as audience=a&resource=b")
	}
	return parameters, nil
}

func (g *grantClient) fetchToken(ctx context.Context) (*oauth2.Token, error) {
	token, err := g.config.Token(ctx)
	if err == nil && g.config.EndpointParams.Has("refresh_token") {
		g.config.EndpointParams.Set("refresh_token", token.RefreshToken) // unchanged without rotation
	}
	return token, err
}
