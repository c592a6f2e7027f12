package simulator

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// Always is the count for which [Instance.InjectFault] repeats a fault until [Instance.ClearFaults].
const Always = -1

// Fault is a request handler that replaces the instance's normal handler.
type Fault func(*Exchange)

type injectedFault struct {
	method, target string
	remainingCount int
	fault          Fault
}

// InjectFault makes fault handle the next count requests with method and target. An empty method or target matches any.
// Faults are consumed in FIFO order.
func (in *Instance) InjectFault(method, target string, count int, fault Fault) {
	in.withLock(func() { in.faults = append(in.faults, &injectedFault{method, target, count, fault}) })
}

// ClearFaults removes all pending faults.
func (in *Instance) ClearFaults() { in.withLock(func() { in.faults = nil }) }

func (in *Instance) nextFault(r Request) Fault {
	for _, i := range in.faults {
		if i.remainingCount != 0 && r.matches(i.method, i.target) {
			i.remainingCount--
			return i.fault
		}
	}
	return nil
}

// CommitDelayedWrites executes the requests that [WithDelayedCommit] has deferred.
func (in *Instance) CommitDelayedWrites() {
	var writes []func()
	in.withLock(func() { writes, in.delayedWrites = in.delayedWrites, nil })
	for _, commit := range writes {
		commit()
	}
}

// PassThrough handles the request normally. Inject it to skip requests before a later fault.
func PassThrough(x *Exchange) { x.Send(x.Execute()) }

// AfterCommit returns a Fault that executes the request and then responds with fault.
func AfterCommit(fault Fault) Fault {
	return func(x *Exchange) {
		x.Execute()
		fault(x)
	}
}

// WithDelayedCommit returns a Fault that responds with fault and defers the request until just before the next rule
// insert.
func WithDelayedCommit(fault Fault) Fault {
	return func(x *Exchange) {
		x.instance.withLock(
			func() { x.instance.delayedWrites = append(x.instance.delayedWrites, func() { x.execute() }) },
		)
		fault(x)
	}
}

// RespondWith returns a Fault that sends response.
func RespondWith(response Response) Fault { return func(x *Exchange) { x.Send(response) } }

// RespondStatus returns a Fault that sends status with a ServiceNow error body.
func RespondStatus(status int) Fault {
	return RespondWith(NewErrorResponse(status, http.StatusText(status), ""))
}

// RespondRateLimited returns a Fault that sends the 429 of the rule ruleID, with retryAfter as its Retry-After header.
func RespondRateLimited(ruleID, retryAfter string) Fault {
	response := NewErrorResponse(
		http.StatusTooManyRequests,
		"Rate limit exceeded",
		"Rate limit of 100 requests per hour for Table API exceeded",
	)
	response.Header.Set("Retry-After", retryAfter)
	response.Header.Set("X-RateLimit-Rule", ruleID)
	response.Header.Set("X-RateLimit-Limit", "100")
	return RespondWith(response)
}

// RespondQueueFull sends 429 without rate limit headers.
func RespondQueueFull(x *Exchange) { x.Send(Response{Status: http.StatusTooManyRequests}) }

// RespondAccepted sends 202 with an empty body, as ServiceNow does when too many requests are queued on one session.
func RespondAccepted(x *Exchange) { x.Send(Response{Status: http.StatusAccepted}) }

// RespondHibernating sends the HTML page of a hibernating developer instance.
func RespondHibernating(x *Exchange) {
	x.Send(
		Response{
			Status: http.StatusOK,
			Body:   []byte(`<!DOCTYPE html><html><body class="instance-hibernating-page"></body></html>`),
		},
	)
}

// RedirectToSSO redirects to a login page on the same instance.
func RedirectToSSO(x *Exchange) {
	x.Send(
		Response{
			Status: http.StatusFound,
			Header: http.Header{"Location": {x.instance.URL + "/login_with_sso.do?token=sso-secret"}},
		},
	)
}

// DropConnection closes the connection without a response.
func DropConnection(*Exchange) { panic(http.ErrAbortHandler) }

// NeverRespond blocks until the client cancels the request.
func NeverRespond(x *Exchange) { <-x.httpRequest.Context().Done() }

// TruncateJSON executes the request and sends half of the JSON body, with a matching Content-Length.
func TruncateJSON(x *Exchange) {
	response := x.Execute()
	response.Body = response.Body[:len(response.Body)/2]
	x.Send(response)
}

// TruncateBody executes the request and closes the connection after half of the declared Content-Length.
func TruncateBody(x *Exchange) {
	response := x.Execute()
	response.Header.Set("Content-Length", strconv.Itoa(len(response.Body)))
	response.Body = response.Body[:len(response.Body)/2]
	x.Send(response)
}

// RespondPartialResult sends the first row of a list together with an error, as ServiceNow does when a transaction
// exceeds its quota.
func RespondPartialResult(x *Exchange) {
	var envelope struct{ Result []json.RawMessage }
	_ = json.Unmarshal(x.Execute().Body, &envelope)
	x.Send(newJSONResponse(http.StatusOK, map[string]any{
		"result": envelope.Result[:min(len(envelope.Result), 1)], "status": "failure",
		"error": Row{"message": "Transaction cancelled: maximum execution time exceeded"},
	}))
}
