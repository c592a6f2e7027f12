package throttle

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func (s *fakeServer) clearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.responders = []responder{respondWith(200)}
}

// newServerWithOpenBreaker returns an unavailable server whose client's circuit breaker is open.
func newServerWithOpenBreaker(t *testing.T) *fakeServer {
	t.Helper()
	s := newFakeServer(defaultPolicy, dropConnection)
	assertErrorType[*MaxAttemptsError](t, s.sendGet(t.Context()), true)
	assertErrorType[*CircuitOpenError](t, s.sendGet(t.Context()), true)
	s.assertAttemptCount(t, defaultPolicy.MaxAttempts+1)
	s.attemptTimes = nil
	return s
}

// assertBreakerClosed checks that a request that receives no response makes all of its attempts.
func (s *fakeServer) assertBreakerClosed(t *testing.T) {
	t.Helper()
	s.responders, s.attemptTimes = []responder{dropConnection}, nil
	_ = s.sendGet(t.Context())
	s.assertAttemptCount(t, defaultPolicy.MaxAttempts)
}

func TestCircuitBreaker_UnavailableServer_LimitsTotalAttempts(t *testing.T) {
	for name, failure := range map[string]responder{
		"connection refused": failUnsent(Response{}),
		"connection dropped": dropConnection,
		"timeout":            respondAfter(time.Hour, dropConnection),
		"502":                respondWith(502),
		"503":                respondWith(503),
		"504":                respondWith(504),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(defaultPolicy, failure)
				var group sync.WaitGroup
				for range 10 {
					group.Go(func() {
						for range 6 {
							if s.Do(t.Context(), newRequest(http.MethodPatch, "/a")) == nil {
								t.Error("Do() = nil, expected an error")
							}
						}
					})
				}
				group.Wait()
				if len(s.attemptTimes) > 110 {
					t.Errorf("attempt count = %d, expected at most 110", len(s.attemptTimes))
				}
				s.assertElapsed(t, 0, 17*time.Minute)
			})
		})
	}
}

func TestCircuitBreaker_RejectedWrite_IsNotIndeterminate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServerWithOpenBreaker(t)
		err := s.Do(t.Context(), newRequest(http.MethodPatch, "/b"))
		assertErrorType[*CircuitOpenError](t, err, true)
		assertErrorType[*IndeterminateError](t, err, false)
		s.assertAttemptCount(t, 0)
	})
}

func TestCircuitBreaker_Bypass_MakesOneAttemptAndClosesOnResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServerWithOpenBreaker(t)
		assertErrorType[*CircuitOpenError](t, s.sendGet(WithCircuitBreakerBypass(t.Context())), true)
		s.assertAttemptCount(t, 1)
		s.clearFaults()
		assertNoError(t, s.sendGet(WithCircuitBreakerBypass(t.Context())))
		assertNoError(t, s.sendGet(t.Context()))
	})
}

func TestCircuitBreaker_AfterCooldown_AllowsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServerWithOpenBreaker(t)
		s.clearFaults()
		time.Sleep(breakerCooldown)
		assertNoError(t, s.sendGet(t.Context()))
	})
}

func TestCircuitBreaker_OneExhaustedRequest_StaysClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, dropConnection)
		assertErrorType[*MaxAttemptsError](t, s.sendGet(t.Context()), true)
		s.clearFaults()
		assertNoError(t, s.sendGet(t.Context()))
	})
}

func TestCircuitBreaker_ConcurrentResponse_StaysClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, dropConnection, respondWith(404), dropConnection)
		var group sync.WaitGroup
		group.Go(func() { _ = s.sendGet(t.Context()) })
		synctest.Wait()
		_ = s.Do(t.Context(), newRequest(http.MethodGet, "/b"))
		group.Wait()
		s.assertBreakerClosed(t)
	})
}

func TestCircuitBreaker_FailFastFailure_StaysClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFakeServer(defaultPolicy, dropConnection)
		_ = s.sendGet(WithFailFast(t.Context()))
		s.assertBreakerClosed(t)
	})
}

func TestCircuitBreaker_ErrorFromOriginServer_StaysClosed(t *testing.T) {
	for name, failure := range map[string]responder{
		"500":       respondWith(500),
		"429":       respondWith(429),
		"token 429": failUnsent(Response{Status: 429}),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newFakeServer(defaultPolicy, failure)
				_ = s.sendGet(t.Context())
				s.assertBreakerClosed(t)
			})
		})
	}
}
