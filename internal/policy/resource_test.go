package policy

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

// testResource is one policy in Terraform's state. It calls the manager as Terraform does: one process refreshes
// and plans, and a second plans again and applies.
type testResource struct {
	env *testEnv
	// state is nil while the resource does not exist.
	state *State
}

// outcome is the diagnostics and the verdict of a plan or an apply.
type outcome struct {
	t        *testing.T
	findings []review.Finding
	verdict  review.Verdict
	err      error
}

// savedPlan is a plan that can be applied later.
type savedPlan struct {
	outcome
	resource    *testResource
	change      Change
	isUnchanged bool
	// adoptedCount is the planned value that Terraform compares between its two plans.
	adoptedCount *int64
}

func (env *testEnv) newResource() *testResource { return &testResource{env: env} }

// create returns a resource that has been applied with config.
func (env *testEnv) create(config *Config) *testResource {
	env.t.Helper()
	resource := env.newResource()
	resource.apply(config).requireSuccess()
	return resource
}

// plan refreshes the resource and plans config, or a destroy if config is nil.
func (r *testResource) plan(config *Config) *savedPlan {
	return r.planWith(r.env.newManager(), r.state, config)
}

// planImport plans config together with the import of its endpoints.
func (r *testResource) planImport(config *Config) *savedPlan {
	r.env.t.Helper()
	manager := r.env.newManager()
	state, err := manager.Import(r.env.t.Context(), ratelimit.CanonicalStrings(config.Endpoints))
	fixture.RequireNoError(r.env.t, err)
	return r.planWith(manager, &state, config)
}

// planWith refreshes state and plans config in the process of manager, which other resources may share.
func (r *testResource) planWith(manager *Manager, state *State, config *Config) *savedPlan {
	plan := &savedPlan{t: r.env.t, resource: r, change: Change{Config: config}}
	if state != nil {
		var refreshed State
		if refreshed, plan.findings, plan.err = manager.Read(r.env.t.Context(), *state); plan.err != nil {
			return plan
		}
		plan.change.State = &refreshed
		plan.isUnchanged = config != nil && len(refreshed.Drift) == 0 && reflect.DeepEqual(refreshed.Config, *config)
	}
	plan.review(manager, &plan.outcome)
	return plan
}

// review plans p.change with manager, and adds the result to into.
func (p *savedPlan) review(manager *Manager, into *outcome) {
	if into.err = RecordPlan(p.t.Context(), manager.Conflicts, p.change); into.err != nil || p.isUnchanged {
		return
	}
	result, err := manager.Plan(p.t.Context(), p.change)
	if planned := p.adoptedCount; planned != nil && err == nil && !reflect.DeepEqual(planned, result.AdoptedCount) {
		err = errors.New("inconsistent final plan for adopted_rules")
	}
	if p.adoptedCount = result.AdoptedCount; p.adoptedCount != nil {
		p.change.PlannedAdoptedCount = *p.adoptedCount
	}
	into.findings, into.verdict, into.err = append(into.findings, result.Findings...), result.Verdict, err
}

// apply plans config, and applies it unless the plan fails.
func (r *testResource) apply(config *Config) outcome { return r.plan(config).apply() }

// apply applies p in a new process. If p failed, it returns the outcome of p.
func (p *savedPlan) apply() outcome { return p.applyWith(p.resource.env.newManager()) }

func (p *savedPlan) applyWith(manager *Manager) outcome {
	if p.hasFailed() {
		return p.outcome
	}
	p.resource.state = p.change.State
	applied := outcome{t: p.t, findings: slices.Clone(p.findings)}
	if p.review(manager, &applied); applied.hasFailed() || p.isUnchanged {
		return applied
	}
	result, err := manager.Apply(p.t.Context(), p.change)
	p.resource.state = result.State
	applied.findings, applied.err = append(applied.findings, result.Findings...), err
	return applied
}

func (o outcome) hasFailed() bool {
	return o.err != nil || slices.ContainsFunc(o.findings, func(f review.Finding) bool { return f.IsError })
}

// String returns the text of every diagnostic.
func (o outcome) String() string {
	var text strings.Builder
	for _, finding := range o.findings {
		fmt.Fprintf(&text, "%s\n%v\n%s\n\n", finding.Summary, finding.Cause, finding.Detail)
	}
	fmt.Fprintln(&text, o.err)
	if partial, ok := errors.AsType[*PartialApplyError](o.err); ok {
		for _, failure := range partial.Failures {
			fmt.Fprintln(&text, failure.Err)
		}
	}
	return text.String()
}

// requireSuccess ends the test unless o succeeded, and fails it unless the diagnostics contain every phrase.
func (o outcome) requireSuccess(phrases ...string) outcome {
	o.t.Helper()
	if o.hasFailed() {
		o.t.Fatalf("the run failed, expected success:\n%s", o)
	}
	return o.assertContains(phrases...)
}

// requireFailure ends the test unless o failed, and fails it unless the diagnostics contain every phrase.
func (o outcome) requireFailure(phrases ...string) outcome {
	o.t.Helper()
	if !o.hasFailed() {
		o.t.Fatalf("the run succeeded, expected a failure:\n%s", o)
	}
	return o.assertContains(phrases...)
}

func (o outcome) assertContains(phrases ...string) outcome {
	o.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(o.String(), phrase) {
			o.t.Errorf("the diagnostics lack %q:\n%s", phrase, o)
		}
	}
	return o
}

func (o outcome) assertNotContains(phrases ...string) {
	o.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(o.String(), phrase) {
			o.t.Errorf("the diagnostics contain %q:\n%s", phrase, o)
		}
	}
}
