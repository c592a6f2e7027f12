package simulator

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var platformPathPattern = regexp.MustCompile(`^/api/now(?:/(v\d+))?/(table|stats|import)/([^/]+)(?:/([^/]+))?$`)

// Exchange is an in-flight request and its response writer, as passed to a [Fault].
type Exchange struct {
	Request
	instance    *Instance
	httpRequest *http.Request
	writer      http.ResponseWriter
	release     func()
}

func (in *Instance) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &Exchange{Request: in.parseRequest(r), instance: in, httpRequest: r, writer: w}
	// Latency is measured from arrival, so that it includes the time spent waiting for the lock.
	deadline := time.Now().Add(time.Duration(in.latency.Load()))
	fault, release := in.beginExchange(x)
	defer release()
	time.Sleep(time.Until(deadline))
	if fault != nil {
		fault(x)
		return
	}
	x.Send(x.Execute())
}

func (in *Instance) parseRequest(r *http.Request) Request {
	request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()}
	if match := platformPathPattern.FindStringSubmatch(r.URL.Path); match != nil {
		request.version, request.api, request.table, request.id = match[1], match[2], match[3], match[4]
		if request.Target = request.table; request.api == "stats" {
			request.Target = AggregateAPI
		}
	}
	switch r.URL.Path {
	case "/api/now/doc/services":
		request.Target = CatalogueAPI
	case "/oauth_token.do":
		request.Target = TokenEndpoint
		_ = r.ParseForm()
	}
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &request.Body)
	return request
}

// beginExchange records the request and assigns its session. It returns the next matching fault, if any, and an
// idempotent function that marks the request as complete.
func (in *Instance) beginExchange(x *Exchange) (fault Fault, release func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.traffic.Requests = append(in.traffic.Requests, x.Request)
	in.inFlight++
	in.traffic.MaxInFlight = max(in.traffic.MaxInFlight, in.inFlight)

	session := newSysID()
	if cookie, err := x.httpRequest.Cookie("JSESSIONID"); err == nil {
		session = cookie.Value
	} else if x.Target != TokenEndpoint {
		in.traffic.SessionCount++
		x.writer.Header().Set("Set-Cookie", "JSESSIONID="+session+"; Path=/; HttpOnly")
	}
	if in.inFlightBySession[session]++; in.inFlightBySession[session] > 1 {
		in.traffic.SharedSessionCount++
	}

	isReleased := false
	x.release = func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		if !isReleased {
			isReleased = true
			in.inFlight--
			in.inFlightBySession[session]--
		}
	}
	return in.nextFault(x.Request), x.release
}

// Header returns the request's headers.
func (x *Exchange) Header() http.Header { return x.httpRequest.Header }

// Execute handles the request normally and returns the response without sending it.
func (x *Exchange) Execute() Response {
	in := x.instance
	if x.Method == http.MethodPost && x.Target == RulesTable {
		in.CommitDelayedWrites()
	}
	return x.execute()
}

func (x *Exchange) execute() Response {
	in := x.instance
	in.mu.Lock()
	defer in.mu.Unlock()
	in.purgeExpiredRows()
	if x.Target == TokenEndpoint {
		return in.issueToken(x.httpRequest.PostForm)
	}
	user := in.authenticate(x.httpRequest)
	if user == nil {
		in.traffic.FailedLoginCount++
		return NewErrorResponse(
			http.StatusUnauthorized,
			"User Not Authenticated",
			"Required to provide Auth information",
		)
	}
	rateLimitHeader, rejection := in.enforceLimit(x.Request, user)
	response := rejection
	if rejection.Status == 0 {
		response = in.dispatch(x.Request, user, len(x.httpRequest.URL.RequestURI()))
	}
	maps.Copy(response.Header, rateLimitHeader)
	return response
}

func (in *Instance) dispatch(r Request, user Row, urlLength int) Response {
	switch {
	case urlLength > 2048:
		return NewErrorResponse(http.StatusRequestURITooLong, "URL too long", "")
	case in.acl.denied[r.Target] || in.acl.denied[r.table]:
		return NewErrorResponse(http.StatusForbidden, "User Not Authorized", "Failed API level ACL Validation")
	case r.Target == CatalogueAPI:
		return in.serveCatalogue(r.Query.Get("namespace"))
	case r.api == "":
		if in.findRoute(r) == nil {
			return NewErrorResponse(http.StatusBadRequest, "Requested URI does not represent any resource", "")
		}
		return newResultResponse(http.StatusOK, Row{})
	case in.tables[r.table] == nil:
		return NewErrorResponse(http.StatusBadRequest, "Invalid table "+r.table, "")
	case r.api == "stats":
		return in.serveAggregateAPI(r, user)
	case r.api == "import":
		return newResultResponse(http.StatusCreated, []Row{})
	}
	return in.serveTableAPI(r, user)
}

// Send writes response to the client.
func (x *Exchange) Send(response Response) {
	header := x.writer.Header()
	header.Set("Date", x.instance.now().Format(http.TimeFormat))
	maps.Copy(header, response.Header)
	if x.instance.options.GzipsResponses && len(response.Body) > 0 &&
		strings.Contains(x.httpRequest.Header.Get("Accept-Encoding"), "gzip") {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		_, _ = writer.Write(response.Body)
		_ = writer.Close()
		response.Body = compressed.Bytes()
		header.Set("Content-Encoding", "gzip")
	}
	if header.Get("Content-Length") == "" && response.Status != http.StatusNoContent {
		header.Set("Content-Length", strconv.Itoa(len(response.Body)))
	}
	x.release() // the client may reuse the session as soon as it has the last byte
	x.writer.WriteHeader(response.Status)
	_, _ = x.writer.Write(response.Body)
}
