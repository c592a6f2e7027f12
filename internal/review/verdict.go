package review

import (
	"cmp"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// Outcome is the result of reviewing a change. The values appear in the review file.
type Outcome string

// Values of Outcome.
const (
	NoReduction  Outcome = "no_cut"     // no effective limit can decrease
	Passed       Outcome = "passed"     // limits decrease, and no recorded caller is throttled
	Accepted     Outcome = "accepted"   // callers are throttled, and the plan succeeds
	Failed       Outcome = "failed"     // the plan fails
	NotEvaluated Outcome = "not_judged" // the plan continues without the gate, or without evidence
)

// Verdict is the structured result of the gate.
type Verdict struct {
	Outcome Outcome
	// IsReduction is true if the change is known to be able to reduce an effective limit.
	IsReduction bool
	// HoursObserved is the minimum across the reduced endpoints.
	HoursObserved int64
	// ThrottledCount is the number of throttled users, including those omitted from Rows.
	ThrottledCount int
	// Rows holds the rows of the table in the diagnostic.
	Rows []Row
	// Evidence describes the observed hours of a reduction, and UnobservedEndpoints is those that have none.
	Evidence            string
	UnobservedEndpoints []string
	// Changes holds every limit that changes.
	Changes []reconcile.LimitChange
	// Blocks holds the emergency blocks that the change ends, or would end.
	Blocks []Block
}

// setEvidence records observations, which are in ascending order of hours. A reduction with no observed hour does not
// pass.
func (v *Verdict) setEvidence(observations []observation, evidenceText string) {
	v.HoursObserved, v.Evidence = observations[0].Hours, evidenceText
	for _, o := range observations {
		if o.Hours == 0 {
			v.UnobservedEndpoints = append(v.UnobservedEndpoints, o.change.endpoint.Canonical)
		}
	}
	if v.Outcome == Passed && len(v.UnobservedEndpoints) > 0 {
		v.Outcome = NotEvaluated
	}
}

// Block is an emergency block on one user and endpoint.
type Block struct {
	User, Endpoint string
	// Violations is the number in the current and the previous clock hour.
	Violations int64
	// NewLimit is nil if no rule will apply.
	OldLimit, NewLimit *int64
}

// Row is the effect of a change on one user and endpoint.
type Row struct {
	User, Endpoint string
	Peak           int64
	Hour           time.Time
	// OldLimit and NewLimit are nil if no rule applies.
	OldLimit, NewLimit *int64
	IsThrottled        bool
}

func newRow(e userImpact, labeler *ratelimit.Labeler) Row {
	row := Row{
		User: cmp.Or(labeler.Label(e.peak.User), noUserLabel), Endpoint: e.change.endpoint.Canonical,
		Peak: e.peak.Requests, Hour: e.peak.Hour, IsThrottled: e.isThrottled(),
	}
	wasZero := e.isLenient && ratelimit.LimitOf(e.before) == ratelimit.Unlimited
	if e.before != nil && !wasZero {
		row.OldLimit = &e.before.Limit
	}
	if e.after != nil {
		row.NewLimit = &e.after.Limit
	}
	return row
}

func newLabeler(impacts []userImpact) *ratelimit.Labeler {
	var labeler ratelimit.Labeler
	for _, e := range impacts {
		labeler.Add(e.peak.User)
	}
	return &labeler
}
