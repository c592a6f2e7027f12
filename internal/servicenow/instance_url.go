package servicenow

import (
	"errors"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
)

const hostedDomain = ".service-now.com"

// These errors omit the input, which may contain a password.
var (
	errInvalidInstance = errors.New(
		`it must be a URL, a host name or an instance name, such as "https://acme.service-now.com" or "acme"`)
	errInvalidURL = errors.New(`it must be a URL, such as "https://login.example/oauth2/token"`)
	errUserInfo   = errors.New("it must not contain a user name or password; set those as the provider's credentials")
	errNotHTTPS   = errors.New(
		"it must use https, so that credentials are not sent in plaintext; http is allowed only on loopback")
)

// ParseInstanceURL parses text as a URL, a host name or an instance name. The result has only the scheme, host, port
// and gateway path prefix.
func ParseInstanceURL(text string) (*url.URL, error) {
	parsedURL, err := parseSecureURL(text, errInvalidInstance)
	if err != nil {
		return nil, err
	}
	host := normalizeHost(parsedURL)
	switch {
	case strings.Contains(host, ":"):
		host = "[" + host + "]"
	case !isLoopback(host) && !strings.Contains(host, "."):
		host += hostedDomain
	}
	var prefix string
	if !strings.HasSuffix(host, hostedDomain) {
		prefix = extractGatewayPrefix(parsedURL.EscapedPath())
	}
	if parsedURL.Port() != "" {
		host += ":" + parsedURL.Port()
	}
	return url.Parse(parsedURL.Scheme + "://" + host + prefix)
}

// extractGatewayPrefix returns the part of escapedPath that precedes ServiceNow's own path. Everything before /api/now
// is the prefix, which allows a prefix that contains a segment such as "api".
func extractGatewayPrefix(escapedPath string) string {
	cleaned := path.Clean("/" + escapedPath)
	platformAPI := strings.Index(strings.ToLower(cleaned)+"/", "/api/now/")
	if platformAPI >= 0 {
		return cleaned[:platformAPI]
	}
	segments := strings.Split(cleaned, "/")
	index := slices.IndexFunc(segments, isInstancePathSegment)
	if index >= 0 {
		segments = segments[:index]
	}
	return strings.TrimSuffix(strings.Join(segments, "/"), "/")
}

func isInstancePathSegment(segment string) bool {
	name, _, _ := strings.Cut(strings.ToLower(segment), ";")
	return name == "api" || name == "now" || strings.HasSuffix(name, ".do")
}

// FormatInstanceName returns the identifier of instance: its host name and gateway prefix, without scheme or port.
func FormatInstanceName(instance *url.URL) string {
	return instance.Hostname() + instance.EscapedPath()
}

// ParseInstanceName returns the [FormatInstanceName] of the URL in text. If text has no scheme, it is parsed as an
// instance identifier, whose entire path is the prefix.
func ParseInstanceName(text string) (string, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		host, prefix, _ := strings.Cut(text, "/")
		ip, err := netip.ParseAddr(host)
		if err == nil && ip.Is6() {
			host = "[" + host + "]"
		}
		text = host + "/" + prefix + "/api/now"
	}
	instance, err := ParseInstanceURL(text)
	if err != nil {
		return "", err
	}
	return FormatInstanceName(instance), nil
}

// parseSecureURL parses the URL of a server that will receive credentials. It requires HTTPS except on loopback, and
// returns malformed if text is not a URL.
func parseSecureURL(text string, malformed error) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsedURL, err := url.Parse(text)
	if err != nil || strings.Trim(parsedURL.Hostname(), ".") == "" {
		return nil, malformed
	}
	if parsedURL.User != nil {
		return nil, errUserInfo
	}
	localHTTP := parsedURL.Scheme == "http" && isLoopback(normalizeHost(parsedURL))
	if parsedURL.Scheme != "https" && !localHTTP {
		return nil, errNotHTTPS
	}
	return parsedURL, nil
}

func normalizeHost(parsedURL *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(parsedURL.Hostname()), ".")
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return host == "localhost"
	}
	return ip.IsLoopback()
}
