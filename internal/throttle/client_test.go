package throttle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
)

// These tests use synctest's fake clock, so delays take no real time and durations are exact.

var defaultPolicy = Policy{
	MaxWait:          65 * time.Minute,
	MaxAttempts:      10,
	InitialBackoff:   500 * time.Millisecond,
	MaxBackoff:       30 * time.Second,
	RequestTimeout:   75 * time.Second,
	MaxConcurrent:    10,
	MaxResponseBytes: 1 << 20,
}

// responder returns the result of one attempt.
type responder func(*http.Request) (*http.Response, error)

func respondWith(code int, headerPairs ...string) responder {
	return func(*http.Request) (*http.Response, error) {
		header := http.Header{}
		for pair := range slices.Chunk(headerPairs, 2) {
			header.Set(pair[0], pair[1])
		}
		return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(strings.NewReader("body"))}, nil
	}
}

func respondAfter(delay time.Duration, then responder) responder {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(delay):
			return then(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

func dropConnection(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }

// fakeServer is a client whose transport calls responders in order, and repeats the last one.
type fakeServer struct {
	*Client
	start time.Time

	mu           sync.Mutex
	responders   []responder
	attemptTimes []time.Duration
}

func newFakeServer(policy Policy, responders ...responder) *fakeServer {
	s := &fakeServer{responders: responders, start: time.Now()}
	s.Client = New(policy, s, time.Now, func(context.Context, Event) {})
	return s
}

func (s *fakeServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	next := s.responders[min(len(s.attemptTimes), len(s.responders)-1)]
	s.attemptTimes = append(s.attemptTimes, s.elapsed())
	s.mu.Unlock()
	return next(req)
}

func (s *fakeServer) elapsed() time.Duration { return time.Since(s.start) }

func newRequest(method, route string) Request {
	return Request{
		Method:   method,
		URL:      "http://localhost" + route,
		Route:    route,
		Header:   http.Header{},
		Sanitize: strings.NewReplacer("secret", "[redacted]").Replace,
		ValidateResponse: func(response Response) error {
			if response.Status >= 300 {
				return fmt.Errorf("status %d", response.Status)
			}
			return nil
		},
	}
}

func (s *fakeServer) sendGet(ctx context.Context) error {
	return s.Do(ctx, newRequest(http.MethodGet, "/a"))
}

func (s *fakeServer) assertAttemptCount(t *testing.T, expected int) {
	t.Helper()
	if len(s.attemptTimes) != expected {
		t.Errorf("attempt count = %d, expected %d", len(s.attemptTimes), expected)
	}
}

func (s *fakeServer) assertAttemptTimes(t *testing.T, expected ...time.Duration) {
	t.Helper()
	if !slices.Equal(s.attemptTimes, expected) {
		t.Errorf("attempt times = %v, expected %v", s.attemptTimes, expected)
	}
}

func (s *fakeServer) assertElapsed(t *testing.T, minElapsed, maxElapsed time.Duration) {
	t.Helper()
	if elapsed := s.elapsed(); elapsed < minElapsed || elapsed > maxElapsed {
		t.Errorf("elapsed time = %s, expected %s to %s", elapsed, minElapsed, maxElapsed)
	}
}

func assertNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("Do() = %v, expected nil", err)
	}
}

// assertErrorType checks whether err wraps an error of type E.
func assertErrorType[E error](t *testing.T, err error, expected bool) {
	t.Helper()
	if actual := errs.Is[E](err); actual != expected {
		t.Errorf("errs.Is[%s](%v) = %t, expected %t", reflect.TypeFor[E](), err, actual, expected)
	}
}

func TestDo_ErrorStatus_RetriedOnlyIfTransient(t *testing.T) {
	for attemptCount, codes := range map[int][]int{
		10: {408, 425, 429, 500, 502, 503, 504},
		1:  {302, 400, 401, 403, 404, 409, 422, 501},
	} {
		for _, code := range codes {
			t.Run(fmt.Sprint(code), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := newFakeServer(defaultPolicy, respondWith(code))
					err := s.sendGet(t.Context())
					if err == nil {
						t.Error("Do() = nil, expected an error")
					}
					assertErrorType[*MaxAttemptsError](t, err, attemptCount > 1)
					s.assertAttemptCount(t, attemptCount)
				})
			})
		}
	}
}

func TestDo_RetryAfter_WaitsExactlyWithoutCountingAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := defaultPolicy
		policy.MaxAttempts = 1
		s := newFakeServer(policy,
			respondWith(429, "Retry-After", "1731"),
			respondWith(429, "Date", "Tue, 01 Jan 2030 08:00:00 GMT", "Retry-After", "Tue, 01 Jan 2030 08:00:09 GMT"),
			respondWith(503, "Retry-After", "60"),
			respondWith(200))
		ctx, waits := TrackWaits(t.Context())
		assertNoError(t, s.sendGet(ctx))
		s.assertAttemptTimes(t, 0, 1731*time.Second, 1740*time.Second, 1800*time.Second)
		if waits.Total != 30*time.Minute {
			t.Errorf("WaitStats.Total = %s, expected 30m", waits.Total)
		}
	})
}

func TestDo_InvalidRetryAfter_BacksOffWithFullJitter(t *testing.T) {
	for _, value := range []string{"", "0", "-5", "soon", "1e3", "Mon, 01 Jan 1990 00:00:00 GMT"} {
		t.Run(value, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(defaultPolicy, respondWith(429, "Retry-After", value))
				assertErrorType[*MaxAttemptsError](t, s.sendGet(t.Context()), true)
				s.assertElapsed(t, time.Second, defaultPolicy.MaxWait)
				for i := 1; i < len(s.attemptTimes); i++ {
					delay := s.attemptTimes[i] - s.attemptTimes[i-1]
					maxBackoff := min(defaultPolicy.InitialBackoff<<(i-1), defaultPolicy.MaxBackoff)
					if delay > maxBackoff {
						t.Errorf("delay %d = %s, expected at most %s", i, delay, maxBackoff)
					}
				}
			})
		})
	}
}

func TestDo_ManyAttempts_BackoffDoesNotOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := defaultPolicy
		policy.MaxAttempts = 100
		s := newFakeServer(policy, dropConnection)
		assertErrorType[*MaxAttemptsError](t, s.sendGet(t.Context()), true)
		s.assertAttemptCount(t, 100)
	})
}

func TestDo_RetryAfterExceedsMaxWait_FailsRouteImmediately(t *testing.T) {
	for _, value := range []string{"3900", "99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"} {
		t.Run(value, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(defaultPolicy, respondWith(429, "Retry-After", value))
				for range 2 {
					assertErrorType[*MaxWaitError](t, s.sendGet(t.Context()), true)
				}
				s.assertElapsed(t, 0, 0)
				s.assertAttemptCount(t, 1)
			})
		})
	}
}

func TestDo_PersistentFailure_StopsAtMaxWait(t *testing.T) {
	for name, failure := range map[string]responder{
		"short delays":  respondWith(429, "Retry-After", "1"),
		"slow attempts": respondAfter(time.Hour, dropConnection),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				policy := defaultPolicy
				policy.MaxWait = 100 * time.Second
				s := newFakeServer(policy, failure)
				assertErrorType[*MaxWaitError](t, s.sendGet(t.Context()), true)
				s.assertElapsed(t, 0, policy.MaxWait)
			})
		})
	}
}

func TestDo_Status429_PausesOnlyItsRouteAndReleasesSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := defaultPolicy
		policy.MaxConcurrent = 1
		s := newFakeServer(policy, respondWith(429, "Retry-After", "60"), respondWith(200))
		var group sync.WaitGroup
		for _, request := range []Request{
			newRequest("GET", "/a"), newRequest("GET", "/a"), newRequest("PATCH", "/a"), newRequest("GET", "/b"),
		} {
			group.Go(func() { assertNoError(t, s.Do(t.Context(), request)) })
			synctest.Wait()
		}
		group.Wait()
		s.assertAttemptTimes(t, 0, 0, 0, time.Minute, time.Minute)
	})
}

func TestDo_IndeterminatePostWithoutBeforeResend_IsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, respondWith(429), respondWith(502), respondWith(201))
		assertErrorType[*IndeterminateError](t, s.Do(t.Context(), newRequest(http.MethodPost, "/a")), true)
		s.assertAttemptCount(t, 2)
	})
}

func TestDo_IndeterminatePost_CallsBeforeResend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, respondWith(429), dropConnection, respondWith(500), respondWith(201))
		post := newRequest(http.MethodPost, "/a")
		callCount := 0
		post.BeforeResend = func(context.Context) (bool, error) {
			callCount++
			return callCount == 2, nil
		}
		assertNoError(t, s.Do(t.Context(), post))
		s.assertAttemptCount(t, 3)
		if callCount != 2 {
			t.Errorf("BeforeResend call count = %d, expected 2", callCount)
		}
	})
}

func TestDo_Canceled_ReturnsImmediately(t *testing.T) {
	for name, slow := range map[string]responder{
		"pause":   respondWith(429, "Retry-After", "3000"),
		"backoff": respondWith(503, "Retry-After", "3000"),
		"attempt": respondAfter(time.Minute, dropConnection),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(defaultPolicy, slow)
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(time.Second, cancel)
				if err := s.sendGet(ctx); !errors.Is(err, context.Canceled) {
					t.Errorf("Do() = %v, expected %v", err, context.Canceled)
				}
				s.assertElapsed(t, time.Second, time.Second)
			})
		})
	}
}

func TestDo_ResponseWithinCancelGracePeriod_Succeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, respondAfter(1500*time.Millisecond, respondWith(201)))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		post := newRequest(http.MethodPost, "/a")
		post.CancelGracePeriod = time.Second
		assertNoError(t, s.Do(ctx, post))
	})
}

func TestDo_FailFast_RetriesOnceAndNeverPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, respondWith(500), respondWith(500), respondWith(429, "Retry-After", "2"))
		for range 3 {
			if s.sendGet(WithFailFast(t.Context())) == nil {
				t.Error("Do() = nil, expected an error")
			}
		}
		s.assertAttemptCount(t, 3)
		s.assertElapsed(t, 0, 500*time.Millisecond)
	})
}

func TestDo_Adaptive_AdjustsConcurrency(t *testing.T) {
	for isAdaptive, expected := range map[bool][]int{true: {2, 2, 3, 10}, false: {10, 10, 10, 10}} {
		t.Run(fmt.Sprint(isAdaptive), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				policy := defaultPolicy
				policy.Adaptive = isAdaptive
				s := newFakeServer(policy, respondWith(429), respondWith(429), respondWith(200))
				var capacities []int
				for _, successCount := range []int{1, 48, 1, 1000} {
					for range successCount {
						_ = s.sendGet(t.Context())
					}
					capacities = append(capacities, s.limiter.capacity)
				}
				if !slices.Equal(capacities, expected) {
					t.Errorf("capacities = %v, expected %v", capacities, expected)
				}
			})
		})
	}
}

func TestDo_AdaptiveWithLowQuota_PausesUntilReset(t *testing.T) {
	for name, c := range map[string]struct {
		remaining              string
		resetIn, expectedDelay time.Duration
	}{
		"below 10%":           {"9", time.Minute, time.Minute},
		"at 10%":              {"10", time.Minute, 0},
		"no header":           {"", time.Minute, 0},
		"reset after MaxWait": {"9", 2 * time.Hour, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				policy := defaultPolicy
				policy.Adaptive = true
				reset := fmt.Sprint(time.Now().Add(c.resetIn).Unix())
				s := newFakeServer(policy, respondWith(200,
					"X-RateLimit-Limit", "100", "X-RateLimit-Remaining", c.remaining, "X-RateLimit-Reset", reset))
				assertNoError(t, errors.Join(s.sendGet(t.Context()), s.sendGet(t.Context())))
				s.assertElapsed(t, c.expectedDelay, c.expectedDelay)
			})
		})
	}
}

func TestTrackWaits_OverlappingWaits_CountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy,
			respondWith(429, "Retry-After", "60"), respondWith(503, "Retry-After", "90"), respondWith(200))
		ctx, waits := TrackWaits(t.Context())
		var group sync.WaitGroup
		for _, route := range []string{"/a", "/b", "/a", "/a"} {
			group.Go(func() { assertNoError(t, s.Do(ctx, newRequest(http.MethodGet, route))) })
			time.Sleep(10 * time.Second)
		}
		group.Wait()
		if waits.Total != 100*time.Second || waits.Cause.Error() != "status 503" {
			t.Errorf("Total, Cause = %s, %v; expected 100s, status 503", waits.Total, waits.Cause)
		}
	})
}

func TestDo_Redirect_IsValidatedAndNotFollowed(t *testing.T) {
	for name, location := range map[string]string{
		"valid":     "http://localhost/b",
		"malformed": "http://localhost/%zz?token=secret",
	} {
		t.Run(name, func(t *testing.T) {
			s := newFakeServer(defaultPolicy, respondWith(302, "Location", location))
			if err := s.sendGet(t.Context()); fmt.Sprint(err) != "status 302" {
				t.Errorf("Do() = %v, expected status 302", err)
			}
			s.assertAttemptCount(t, 1)
		})
	}
}

func TestDo_PreemptivePause_SanitizesRuleHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := defaultPolicy
		policy.Adaptive = true
		reset := fmt.Sprint(time.Now().Add(time.Minute).Unix())
		s := newFakeServer(policy, respondWith(200, "X-RateLimit-Rule", "secret",
			"X-RateLimit-Limit", "100", "X-RateLimit-Remaining", "1", "X-RateLimit-Reset", reset))
		ctx, waits := TrackWaits(t.Context())
		assertNoError(t, errors.Join(s.sendGet(ctx), s.sendGet(ctx)))
		if !strings.HasSuffix(waits.Cause.Error(), "rule [redacted]") {
			t.Errorf("WaitStats.Cause = %v, expected a redacted rule", waits.Cause)
		}
	})
}

func FuzzResponseHeaders(f *testing.F) {
	f.Add("1731", "Tue, 01 Jan 2030 08:00:00 GMT", "1893484800")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT", "Mon, 01 Jan 0001 00:00:00 GMT", "9223372036854775807")
	f.Add("99999999999999999999", "", "-1")
	f.Fuzz(func(t *testing.T, retryAfter, date, parseInteger string) {
		header := http.Header{"Retry-After": {retryAfter}, "Date": {date}}
		response := Response{ReceivedAt: time.Unix(1893484800, 0), Header: header}
		for _, name := range []string{"X-RateLimit-Reset", "X-RateLimit-Limit", "X-RateLimit-Remaining"} {
			response.Header.Set(name, parseInteger)
		}
		for _, wait := range []time.Duration{response.ParseRetryAfter(), response.ParseQuota().ResetIn} {
			if wait < 0 || response.ReceivedAt.Add(wait).Before(response.ReceivedAt) {
				t.Errorf("parsed delay = %s, expected a non-negative delay that does not overflow", wait)
			}
		}
		if response.ParseQuota().isNearlyExhausted() {
			t.Error("isNearlyExhausted() = true for a full quota, expected false")
		}
	})
}

func TestDo_PreconditionFailsAfterRetryDelay_StopsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, respondWith(429, "Retry-After", "60"), respondWith(200))
		errStale := errors.New("stale")
		var checkTimes []time.Duration
		patch := newRequest(http.MethodPatch, "/a")
		patch.Precondition = func(context.Context) error {
			if checkTimes = append(checkTimes, s.elapsed()); len(checkTimes) > 1 {
				return errStale
			}
			return nil
		}
		if err := s.Do(t.Context(), patch); !errors.Is(err, errStale) || len(s.attemptTimes) != 1 {
			t.Errorf("Do() = %v after %d attempts, expected %v after 1", err, len(s.attemptTimes), errStale)
		}
		if expected := []time.Duration{0, time.Minute}; !slices.Equal(checkTimes, expected) {
			t.Errorf("Precondition ran at %v, expected %v", checkTimes, expected)
		}
	})
}
