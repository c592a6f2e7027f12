package servicenow

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"sync"
)

// minSessionIDLength prevents short cookie values such as "true" from being registered as secrets.
const minSessionIDLength = 16

// sessionPool assigns each in-flight request an exclusive cookie jar, and reuses the jars. The instance serializes the
// requests of one session, and retains a new session for minutes after each request without a cookie.
type sessionPool struct {
	next     http.RoundTripper
	redactor *redactor

	mu       sync.Mutex
	idleJars []http.CookieJar
}

func (s *sessionPool) RoundTrip(req *http.Request) (*http.Response, error) {
	jar := s.acquireJar()
	for _, cookie := range jar.Cookies(req.URL) {
		req.AddCookie(cookie)
	}
	response, err := s.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	cookies := response.Cookies()
	for _, cookie := range cookies {
		if len(cookie.Value) >= minSessionIDLength {
			s.redactor.addSecrets(cookie.Value)
		}
	}
	// Discard the session after a failure, because the instance may still be processing its request.
	mayBeBusy := response.StatusCode == http.StatusAccepted || response.StatusCode >= 500
	if mayBeBusy || response.StatusCode == http.StatusUnauthorized {
		return response, nil
	}
	jar.SetCookies(req.URL, cookies)
	response.Body = &sessionBody{ReadCloser: response.Body, release: sync.OnceFunc(func() { s.releaseJar(jar) })}
	return response, nil
}

func (s *sessionPool) acquireJar() http.CookieJar {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idleJars) == 0 {
		jar, _ := cookiejar.New(nil) // cannot fail with nil options
		return jar
	}
	jar := s.idleJars[len(s.idleJars)-1]
	s.idleJars = s.idleJars[:len(s.idleJars)-1]
	return jar
}

func (s *sessionPool) releaseJar(jar http.CookieJar) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idleJars = append(s.idleJars, jar)
}

// sessionBody is a response body that releases its session at EOF.
type sessionBody struct {
	io.ReadCloser
	release func()
}

func (b *sessionBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.release()
	}
	return n, err
}
