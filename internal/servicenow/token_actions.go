package servicenow

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

const maxTokenResponseBytes = 1 << 20

// ActionsJob holds the URL and bearer token with which a GitHub Actions job requests OIDC tokens.
type ActionsJob struct{ RequestURL, RequestToken string }

// actionsClient requests OIDC tokens from GitHub Actions.
type actionsClient struct {
	url          string
	requestToken string
	client       *http.Client
}

func newActionsSource(config Config, transport http.RoundTripper, redactor *redactor) (sourceFactory, error) {
	job := config.ActionsJob
	if job.RequestURL == "" || job.RequestToken == "" {
		return nil, errors.New(
			"oidc_audience requires ACTIONS_ID_TOKEN_REQUEST_URL and ACTIONS_ID_TOKEN_REQUEST_TOKEN, " +
				`which GitHub Actions sets in a job that has the permission "id-token: write"`,
		)
	}
	parsedURL, err := parseSecureURL(job.RequestURL, errInvalidURL)
	if err != nil {
		return nil, fmt.Errorf("ACTIONS_ID_TOKEN_REQUEST_URL is invalid: %w", err)
	}
	query := parsedURL.Query()
	query.Set("audience", config.Credentials.OIDCAudience)
	parsedURL.RawQuery = query.Encode()
	redactor.addSecrets(job.RequestToken)

	server := issuer{
		host:      parsedURL.Host,
		method:    ActionsToken,
		transport: transport,
		redactor:  redactor,
		now:       config.Now,
	}
	a := actionsClient{url: parsedURL.String(), requestToken: job.RequestToken, client: server.newHTTPClient()}
	return server.newSource(a.fetchToken), nil
}

func (a actionsClient) fetchToken(ctx context.Context) (*oauth2.Token, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+a.requestToken)
	req.Header.Set("Accept", "application/json")
	response, err := a.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // a Close error cannot affect a body that was read
	body, err := io.ReadAll(io.LimitReader(response.Body, maxTokenResponseBytes))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, &oauth2.RetrieveError{Response: response, Body: body}
	}
	var payload struct{ Value string }
	err = json.Unmarshal(body, &payload)
	if err != nil || payload.Value == "" {
		return nil, errors.New("the response contains no token")
	}
	return &oauth2.Token{AccessToken: payload.Value, Expiry: parseJWTExpiry(payload.Value)}, nil
}

// parseJWTExpiry returns the exp claim of jwt, or the zero time if it has none. It does not verify the signature.
func parseJWTExpiry(jwt string) time.Time {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return time.Time{}
	}
	var claims struct{ Exp float64 }
	err = json.Unmarshal(payload, &claims)
	if err != nil || claims.Exp == 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Exp), 0)
}
