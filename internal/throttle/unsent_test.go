package throttle

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"
	"time"
)

func failUnsent(response Response) responder {
	return func(*http.Request) (*http.Response, error) {
		return nil, &UnsentError{Err: errors.New("no token"), Response: response}
	}
}

func blockOnConnect(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, &UnsentError{Err: req.Context().Err()}
}

func newPostWithoutVerification(t *testing.T) Request {
	t.Helper()
	post := newRequest(http.MethodPost, "/a")
	post.BeforeResend = func(context.Context) (bool, error) {
		t.Error("BeforeResend was called for an unsent request")
		return false, nil
	}
	return post
}

func TestDo_UnsentWrite_IsNotIndeterminate(t *testing.T) {
	for name, failure := range map[string]responder{
		"no response":     failUnsent(Response{}),
		"token 503":       failUnsent(Response{Status: 503}),
		"connect timeout": blockOnConnect,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := newFakeServer(defaultPolicy, failure).Do(t.Context(), newPostWithoutVerification(t))
				assertErrorType[*MaxAttemptsError](t, err, true)
				assertErrorType[*IndeterminateError](t, err, false)
			})
		})
	}
}

func TestDo_WriteCanceledWhileConnecting_IsNotIndeterminate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		err := newFakeServer(defaultPolicy, blockOnConnect).Do(ctx, newPostWithoutVerification(t))
		if !errors.Is(err, context.Canceled) {
			t.Errorf("Do() = %v, expected %v", err, context.Canceled)
		}
		assertErrorType[*IndeterminateError](t, err, false)
	})
}

func TestDo_OnlyRetriesUnsent_IsIndeterminate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, dropConnection, failUnsent(Response{}))
		assertErrorType[*IndeterminateError](t, s.Do(t.Context(), newRequest(http.MethodPatch, "/a")), true)
	})
}

func TestDo_RetryAfterOnPrerequisiteRequest_IsHonored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := defaultPolicy
		policy.MaxAttempts = 1
		throttled := Response{Status: 429, Header: http.Header{"Retry-After": {"60"}}}
		s := newFakeServer(policy, failUnsent(throttled), respondWith(200))
		assertNoError(t, s.sendGet(t.Context()))
		s.assertAttemptTimes(t, 0, time.Minute)
	})
}

func TestUnsentMarker_MarksOnlyFailuresBeforeConnection(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	proxyURL := &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}
	canceledCtx, cancel := context.WithCancel(t.Context())
	cancel()

	for name, c := range map[string]struct {
		ctx      context.Context
		url      string
		proxy    *url.URL
		isUnsent bool
	}{
		"dropped":          {t.Context(), server.URL, nil, false},
		"canceled":         {canceledCtx, server.URL, nil, true},
		"CONNECT rejected": {t.Context(), "https://" + server.Listener.Addr().String(), proxyURL, true},
	} {
		t.Run(name, func(t *testing.T) {
			req := httptest.NewRequestWithContext(c.ctx, http.MethodPost, c.url, nil)
			transport := NewUnsentMarker(&http.Transport{Proxy: http.ProxyURL(c.proxy)})
			_, err := transport.RoundTrip(req) //nolint:bodyclose // there is no response
			if err == nil {
				t.Fatal("RoundTrip() succeeded, expected an error")
			}
			assertErrorType[*UnsentError](t, err, c.isUnsent)
		})
	}
}
