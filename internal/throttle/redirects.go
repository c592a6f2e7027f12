package throttle

import (
	"net/http"
	"net/url"
)

// DisableRedirects is a CheckRedirect function that makes an [http.Client] return a redirect without following it.
func DisableRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// RemoveMalformedLocation deletes response's Location header if it is not a valid URL. Otherwise net/http would return
// an error that contains the header, including any session token, before calling CheckRedirect.
func RemoveMalformedLocation(response *http.Response) {
	_, err := url.Parse(response.Header.Get("Location"))
	if err != nil {
		response.Header.Del("Location")
	}
}
