package policy

import (
	"fmt"
	"hash/fnv"
	"net/http"
	"path"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// faultKind is a way in which a Terraform run is disturbed.
type faultKind string

const (
	noFault       faultKind = ""
	rejectedWrite faultKind = "403 for a write"
	timedOutWrite faultKind = "504 for a write that is not committed"
	lostResponse  faultKind = "lost response to a committed write"
	deniedRead    faultKind = "403 for a read"
	rateLimited   faultKind = "429"
	stalePlan     faultKind = "outside change between plan and apply"
)

// retryAfterSeconds is the length of a 429 wait. An outside change occurs halfway, when no request is in flight.
const retryAfterSeconds = 4

// unlimitedRequests is more requests than a run makes.
const unlimitedRequests = 1000

// runFaults describes the fault of one Terraform run. The zero value is no fault.
type runFaults struct {
	kind faultKind
	// target is the table or API whose reads are affected, or empty for writes.
	target string
	// The fault affects requestCount matching requests after the first skipCount, in each process.
	skipCount, requestCount int
	// One of beforeApply runs after the plan, and one of duringWait during the first wait of the apply.
	beforeApply, duringWait []operation
}

func (f runFaults) String() string {
	if f.kind == noFault || f.kind == stalePlan {
		return string(f.kind)
	}
	return fmt.Sprintf("%s %s (skip %d, count %d)", f.kind, f.target, f.skipCount, f.requestCount)
}

func (s *sequence) pickFaults() runFaults {
	if s.isChosen(50) {
		return runFaults{}
	}
	faults := runFaults{
		kind: pick(s, rejectedWrite, timedOutWrite, lostResponse, deniedRead, stalePlan, stalePlan,
			rateLimited, rateLimited, rateLimited, rateLimited),
		skipCount:    pick(s, 0, 0, 1, 2),
		requestCount: pick(s, 1, unlimitedRequests, unlimitedRequests),
	}
	readTargets := []string{
		simulator.CountsTable, simulator.ViolationsTable, simulator.ViolationsTable, simulator.GrantsTable,
		simulator.AggregateAPI, rulesTable,
	}
	switch faults.kind {
	case deniedRead:
		faults.target, faults.skipCount, faults.requestCount = pick(s, readTargets...), 0, unlimitedRequests
	case stalePlan:
		faults.beforeApply = outsideOperations
	case rateLimited:
		if faults.requestCount = pick(s, 1, 2); s.isChosen(70) {
			faults.duringWait = waitOperations
		}
		if s.isChosen(40) {
			faults.target, faults.skipCount = pick(s, readTargets...), pick(s, 0, 0, 0, 1)
		}
	default:
	}
	return faults
}

// faultInjector handles every request of one provider process.
type faultInjector struct {
	*sequence
	faults runFaults
	// check checks each write. It is nil during a plan.
	check *runCheck
	// onWait, if not nil, is called once during the first wait.
	onWait func()

	matchCount int
	waitTimer  *time.Timer
}

// runProcess calls process with a new manager, whose requests i handles.
func (i *faultInjector) runProcess(process func(*Manager)) {
	i.InjectFault("", "", simulator.Always, i.handleRequest)
	defer i.ClearFaults()
	process(i.newManager())
	if i.waitTimer != nil {
		i.waitTimer.Stop()
	}
	i.DrainTraffic()
}

func (i *faultInjector) handleRequest(exchange *simulator.Exchange) {
	time.Sleep(i.computeLatency(exchange.Request))
	i.mu.Lock()
	defer i.mu.Unlock()

	isWrite, kind := exchange.Method != http.MethodGet, noFault
	if isWrite == (i.faults.target == "") && (isWrite || exchange.Target == i.faults.target) {
		i.matchCount++
		if index := i.matchCount - i.faults.skipCount; index > 0 && index <= i.faults.requestCount {
			kind = i.faults.kind
		}
	}
	if isWrite {
		defer i.checkWrite(exchange.Request, i.oracle.listRules(modelEndpoints...), kind != lostResponse)
	}
	switch kind {
	case rejectedWrite, deniedRead:
		simulator.RespondStatus(http.StatusForbidden)(exchange)
	case timedOutWrite:
		simulator.RespondStatus(http.StatusGatewayTimeout)(exchange)
	case lostResponse:
		simulator.AfterCommit(simulator.RespondStatus(http.StatusGatewayTimeout))(exchange)
	case rateLimited:
		i.logStep("    429 for %s %s", exchange.Method, exchange.Target)
		if i.onWait != nil && i.waitTimer == nil {
			i.waitTimer = time.AfterFunc(retryAfterSeconds*time.Second/2, func() {
				i.mu.Lock()
				defer i.mu.Unlock()
				i.onWait()
			})
		}
		simulator.RespondRateLimited("rule", fmt.Sprint(retryAfterSeconds))(exchange)
	case noFault, stalePlan:
		simulator.PassThrough(exchange)
	}
}

// checkWrite checks the effect of request, if it had any. before holds the rules before it.
func (i *faultInjector) checkWrite(request simulator.Request, before []modelRule, isConfirmed bool) {
	if i.check == nil {
		i.oracle.reportFailure("a plan sent %s %s", request.Method, request.Path)
	} else if write, isCommitted := i.oracle.findWrite(before, path.Base(request.Path)); isCommitted {
		i.logStep("    write %s (confirmed: %t)", write, isConfirmed)
		i.check.checkWrite(write, before, isConfirmed)
	}
}

// computeLatency returns a latency that depends only on what request is about. Concurrent requests therefore arrive in
// the same order in every run of a seed.
func (i *faultInjector) computeLatency(request simulator.Request) time.Duration {
	columns := request.Body
	if rows := i.ListRows(rulesTable, row{"sys_id": path.Base(request.Path)}); len(rows) > 0 {
		columns = rows[0]
	}
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, request.Method, request.Target, columns["table"], columns["requests"], columns["user"],
		i.oracle.roleNames[columns["role"]])
	return time.Millisecond + time.Duration(hash.Sum32())%(9*time.Millisecond)
}
