package report

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/textfmt"
)

// Action is what a plan does to a resource. The values appear in the review file.
type Action string

// Values of Action.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// ReviewLine is one line of the review file: the review of one planned change to one resource. Its keys are part of
// the provider's interface. In every limit, nil means that no rule applies.
type ReviewLine struct {
	Endpoints     []string       `json:"endpoints"`
	Verdict       review.Outcome `json:"verdict"`
	HoursObserved int64          `json:"hours_observed"`
	// ThrottledCount includes the throttled users that Callers omits.
	ThrottledCount int      `json:"throttled"`
	Callers        []Caller `json:"callers"`

	// Earlier releases did not write the keys below, so each may be absent.

	Instance string `json:"instance"`
	// Resource is the resource type.
	Resource string        `json:"resource"`
	Action   Action        `json:"action"`
	Changes  []LimitChange `json:"changes"`
	Blocks   []Block       `json:"blocks"`
	// UnobservedEndpoints holds the reduced endpoints that have no observed hour.
	UnobservedEndpoints []string `json:"unobserved_endpoints"`
	Evidence            string   `json:"evidence"`
	// Errors and Warnings hold the summaries of the resource's diagnostics.
	Errors   []string `json:"errors"`
	Warnings []string `json:"warnings"`
}

// NewReviewLine returns a line with the fields that verdict determines.
func NewReviewLine(verdict review.Verdict) ReviewLine {
	line := ReviewLine{
		Verdict: verdict.Outcome, HoursObserved: verdict.HoursObserved, ThrottledCount: verdict.ThrottledCount,
		UnobservedEndpoints: verdict.UnobservedEndpoints, Evidence: verdict.Evidence,
	}
	for _, row := range verdict.Rows {
		line.Callers = append(line.Callers, Caller(row))
	}
	for _, change := range verdict.Changes {
		line.Changes = append(line.Changes, LimitChange(change))
	}
	for _, block := range verdict.Blocks {
		line.Blocks = append(line.Blocks, Block(block))
	}
	return line
}

// isLegacy reports whether an earlier release wrote the line.
func (l ReviewLine) isLegacy() bool { return l.Resource == "" }

// upgrade returns a legacy line with the keys that can be derived from its own. Earlier releases passed a reduction
// with no observed hour.
func (l ReviewLine) upgrade() ReviewLine {
	if l.HoursObserved > 0 {
		l.Evidence = textfmt.Pluralize(l.HoursObserved, "hour") + " observed."
	} else if l.Verdict == review.Passed {
		l.Verdict, l.UnobservedEndpoints = review.NotEvaluated, l.Endpoints
	}
	return l
}

// formatKey returns a string that is equal for the lines of one planned change.
func (l ReviewLine) formatKey() string {
	var audiences []string
	for _, change := range l.Changes {
		audiences = append(audiences, change.Audience)
	}
	return fmt.Sprintf("%q %q %q", l.Resource, l.Endpoints, sortDistinct(audiences, strings.Compare))
}

// listChangedEndpoints returns the endpoint of each change, or all of the line's endpoints if it lists no change.
func (l ReviewLine) listChangedEndpoints() []string {
	if len(l.Changes) == 0 {
		return l.Endpoints
	}
	var endpoints []string
	for _, change := range l.Changes {
		endpoints = append(endpoints, change.Endpoint)
	}
	return endpoints
}

// Caller is a user whom a reduction throttles, or who is among the closest to their new limit.
type Caller struct {
	User        string    `json:"user"`
	Endpoint    string    `json:"endpoint"`
	Peak        int64     `json:"peak"`
	Hour        time.Time `json:"hour"`
	OldLimit    *int64    `json:"old_limit"`
	NewLimit    *int64    `json:"new_limit"`
	IsThrottled bool      `json:"throttled"`
}

// computeExcess returns the number of requests of the peak hour that the new limit would have rejected.
func (c Caller) computeExcess() int64 { return c.Peak - getLimitValue(c.NewLimit) }

// computeUtilization returns the ratio of the peak to the new limit.
func (c Caller) computeUtilization() float64 {
	return float64(c.Peak) / float64(max(getLimitValue(c.NewLimit), 1))
}

// LimitChange is a change to one rule.
type LimitChange struct {
	Endpoint string `json:"endpoint"`
	// Audience is "all_users", "role:NAME" or "user:NAME".
	Audience string `json:"audience"`
	OldLimit *int64 `json:"old_limit"`
	NewLimit *int64 `json:"new_limit"`
	// IsDrift is true if the change reverts one that was made outside Terraform.
	IsDrift bool `json:"drift"`
}

// Block is an emergency block that a change ends, or would end if its plan had not failed.
type Block struct {
	User       string `json:"user"`
	Endpoint   string `json:"endpoint"`
	Violations int64  `json:"violations"`
	OldLimit   *int64 `json:"old_limit"`
	NewLimit   *int64 `json:"new_limit"`
}

// Encode returns the line as JSON, followed by a newline. A nil slice is encoded as an empty array.
func (l ReviewLine) Encode() ([]byte, error) {
	encoded, err := json.Marshal(l, jsontext.AllowInvalidUTF8(true))
	return append(encoded, '\n'), err
}

// ParseReviewLines decodes the content of a review file. It ignores blank lines and unknown keys. An error names the
// number of the first malformed line.
func ParseReviewLines(content []byte) ([]ReviewLine, error) {
	var lines []ReviewLine
	lineNumber := 0
	for text := range bytes.Lines(content) {
		lineNumber++
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		line, err := parseReviewLine(text)
		if err != nil {
			return nil, fmt.Errorf("line %d is malformed: %w", lineNumber, err)
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func parseReviewLine(text []byte) (ReviewLine, error) {
	var line ReviewLine
	if err := json.Unmarshal(text, &line); err != nil {
		return line, fmt.Errorf("expected one JSON object, as the provider writes it: %w", err)
	}
	if line.Verdict == "" {
		return line, errors.New(`the key "verdict" is missing`)
	}
	if _, isKnown := verdictStyles[line.Verdict]; !isKnown {
		return line, fmt.Errorf("unknown verdict %q", truncateText(string(line.Verdict), maxNameLength))
	}
	return line, nil
}
