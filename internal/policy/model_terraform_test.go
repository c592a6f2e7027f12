package policy

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// requiredSituations must each occur, so that the test cannot pass because its sequences are trivial.
var requiredSituations = []string{
	"required to succeed", "required to succeed, with a reduction", "required to fail",
	"write: reduction", "write: accepted throttling", "write: end of a block",
	"outside change during a wait", "failed apply with a committed write", "suggested acceptance",
	"write: user policy", "two resources: required to succeed", "two resources: throttling together",
	"obstacle: " + string(throttling), "obstacle: " + string(emergencyBlock), "obstacle: " + string(adoption),
	"obstacle: " + string(staleHistory), "obstacle: " + string(insufficientEvidence),
}

// modelResource is a policy in its own workspace, and the oracle's record of it.
type modelResource struct {
	*testResource
	name         string
	isUserPolicy bool
	// config is the configuration of the last run, whether or not that run succeeded.
	config *modelConfig
	record *resourceRecord
}

func (s *sequence) newModelResource(name string) *modelResource {
	return &modelResource{
		testResource: s.newResource(),
		name:         name,
		isUserPolicy: name == userPolicyName,
		record:       &resourceRecord{},
	}
}

// recordResult updates the oracle's record of r after an apply.
func (r *modelResource) recordResult(check *runCheck, result outcome) {
	if r.state == nil {
		*r.record = resourceRecord{}
	} else {
		check.updateRecord(!result.hasFailed(), ratelimit.CanonicalStrings(r.state.Endpoints))
	}
}

func (s *sequence) pickResource() *modelResource {
	if last := s.resources[len(s.resources)-1]; last.isUserPolicy && s.isChosen(40) {
		return last
	}
	if s.isChosen(80) {
		return s.resources[0]
	}
	return pick(s, s.resources...)
}

// pickConfig returns a copy of the last or the applied configuration of resource, or a new one if it has no state.
func (s *sequence) pickConfig(resource *modelResource) *modelConfig {
	switch {
	case resource.config != nil && s.isChosen(25):
		return resource.config.clone()
	case resource.record.config != nil:
		return resource.record.config.clone()
	case resource.isUserPolicy:
		return s.newRandomUserConfig()
	case s.isChosen(60):
		return s.oracle.newMatchingConfig(s.pickEndpoints())
	}
	return s.newRandomConfig()
}

func (s *sequence) changeConfig() {
	resource := s.pickResource()
	config := s.pickConfig(resource)
	for range pick(s, 0, 1, 1, 1, 2, 3) {
		s.mutateConfig(config)
	}
	s.applyChange(resource, config, s.pickFaults())
}

// applyChange applies config and, if the gate fails it, usually the acceptance that the error suggests.
func (s *sequence) applyChange(resource *modelResource, config *modelConfig, faults runFaults) {
	isUnchanged := config.String() == resource.record.config.String()
	diagnostics := s.applyConfig(resource, config, faults).String()
	suggestion := suggestionPattern.FindStringSubmatch(diagnostics)
	if suggestion == nil || faults.kind != noFault || s.t.Failed() {
		return
	}
	// terraform destroy first plans the unchanged configuration, so that plan's error must say how to proceed.
	if isUnchanged && !strings.Contains(diagnostics, "To destroy the policy") {
		s.oracle.reportFailure("the error for drift does not say how to destroy the policy:\n%s", diagnostics)
	}
	if s.isChosen(70) {
		s.applySuggestedAcceptance(resource, suggestion[1])
	}
}

var (
	suggestionPattern = regexp.MustCompile(`accept it in the policy:\s+accept_throttling( = .*)`)
	entryPattern      = regexp.MustCompile(`"?([\w*]*)"? = (\d+)`)
)

// applySuggestedAcceptance applies suggestion, an assignment to accept_throttling. It must accept every user.
func (s *sequence) applySuggestedAcceptance(resource *modelResource, suggestion string) {
	s.coverage.increment("suggested acceptance")
	config := resource.config.clone()
	clear(config.accepted)
	for _, entry := range entryPattern.FindAllStringSubmatch(suggestion, -1) {
		if entry[1] = cmp.Or(entry[1], config.user); entry[1] == "" {
			s.oracle.reportFailure("the suggestion %s has an empty key, which the schema rejects", suggestion)
		}
		config.accepted[entry[1]], _ = strconv.ParseInt(entry[2], 10, 64)
	}
	if result := s.applyConfig(resource, config, runFaults{}); suggestionPattern.MatchString(result.String()) {
		s.oracle.reportFailure("the gate rejects its own suggestion %s:\n%s", suggestion, result)
	}
}

// importPolicy removes a resource from state, and imports its configuration into the same or the other resource.
func (s *sequence) importPolicy() {
	source, destination := s.pickResource(), s.pickResource()
	config := s.pickConfig(source)
	if s.isChosen(40) {
		s.mutateConfig(config)
	}
	s.importConfig(source, destination, config)
}

func (s *sequence) importConfig(source, destination *modelResource, config *modelConfig) {
	if s.t.Failed() {
		return
	}
	if destination.state != nil || destination.isUserPolicy != source.isUserPolicy {
		destination = source
	}
	imported := s.newModelResource(destination.name)
	s.runTerraform(imported, config, s.pickFaults(), true)
	if imported.state != nil {
		*source = *s.newModelResource(source.name)
		*destination = *imported
	}
}

// taintPolicy replaces a tainted resource: Terraform plans a create, destroys the old object, and creates the new one.
func (s *sequence) taintPolicy() {
	resource := s.pickResource()
	if resource.state == nil {
		return
	}
	config := s.pickConfig(resource)
	s.logStep("taint %s", resource.name)
	if s.newResource().plan(config.toConfig()).hasFailed() {
		return
	}
	if !s.applyConfig(resource, nil, s.pickFaults()).hasFailed() && !s.t.Failed() {
		s.applyConfig(resource, config, s.pickFaults())
	}
}

func (s *sequence) destroyPolicy() {
	if resource := s.pickResource(); resource.state != nil {
		s.applyConfig(resource, nil, s.pickFaults())
	}
}

// applyConfig plans and applies config, or a destroy if config is nil.
func (s *sequence) applyConfig(resource *modelResource, config *modelConfig, faults runFaults) outcome {
	return s.runTerraform(resource, config, faults, false)
}

// runTerraform plans config in one process and applies it in another, under faults and the oracle's checks.
func (s *sequence) runTerraform(
	resource *modelResource, config *modelConfig, faults runFaults, isImport bool,
) outcome {
	s.logStep("RUN %s (import: %t) %s; %s", resource.name, isImport, config, faults)
	resource.config = config
	if isImport {
		resource.record.isImporting = true
	}
	check := s.oracle.newRunCheck(resource.record, config, s.coverage.increment)
	check.hasReadFaults = faults.target != ""
	obstacle, mustFail := check.findObstacle(), check.mustFail()
	mustSucceed := obstacle == noObstacle && (faults.kind == noFault || faults.kind == rateLimited ||
		(faults.kind == deniedRead && faults.target != rulesTable && faults.target != simulator.GrantsTable &&
			!check.mayNeedTraffic()))

	var plan *savedPlan
	planner := &faultInjector{sequence: s, faults: faults}
	planner.runProcess(func(manager *Manager) { plan = s.planResource(manager, resource, isImport) })
	result := plan.outcome
	if plan.isUnchanged && s.oracle.hasCollidingKeys(resource.record) {
		return result
	}
	if !plan.hasFailed() {
		if mustFail {
			s.oracle.reportFailure("the plan succeeded despite the obstacle %q:\n%s", obstacle, plan.outcome)
		}
		check.checkPlan(plan.String(), plan.verdict.HoursObserved)
		if faults.kind == stalePlan {
			s.runOperation(faults.beforeApply)
			check.restartAfterOutsideChange(plan.isUnchanged)
		}
		result = s.applyPlan(plan, check, faults)
		resource.recordResult(check, result)
	}

	summary, _, _ := strings.Cut(result.formatErrors(), "\n")
	s.logStep("    plan failed: %t, run failed: %t %s", plan.hasFailed(), result.hasFailed(), summary)
	s.coverage.increment("obstacle: " + string(obstacle))
	if mustFail {
		s.coverage.increment("required to fail")
	}
	if mustSucceed && !check.hasOutsideChange {
		s.coverage.increment("required to succeed")
		if check.hasReduction {
			s.coverage.increment("required to succeed, with a reduction")
		}
		if result.hasFailed() {
			s.oracle.reportFailure("a change that breaks no invariant failed:\n%s", result)
		}
	}
	return result
}

func (s *sequence) planResource(manager *Manager, resource *modelResource, isImport bool) *savedPlan {
	state := resource.state
	if isImport {
		imported, err := s.importState(manager, resource.config)
		if err != nil {
			return &savedPlan{t: s.t, err: err}
		}
		state = &imported
	}
	return resource.planWith(manager, state, resource.config.toConfig())
}

func (s *sequence) importState(manager *Manager, config *modelConfig) (State, error) {
	if config.user != "" {
		return manager.ImportUser(s.t.Context(), config.user)
	}
	return manager.Import(s.t.Context(), config.endpoints)
}

func (s *sequence) applyPlan(plan *savedPlan, check *runCheck, faults runFaults) (result outcome) {
	applier := &faultInjector{sequence: s, faults: faults, check: check}
	if faults.duringWait != nil {
		applier.onWait = func() {
			s.coverage.increment("outside change during a wait")
			check.observeOutsideChange(func() { s.runOperation(faults.duringWait) })
			s.advanceClock(time.Second)
		}
	}
	s.advanceClock(time.Second)
	applier.runProcess(func(manager *Manager) { result = plan.applyWith(manager) })
	check.checkResult(!result.hasFailed(), result.String())
	return result
}

// formatErrors returns the summary of each error in o.
func (o outcome) formatErrors() string {
	var summaries []string
	for _, finding := range o.findings {
		if finding.IsError {
			summaries = append(summaries, finding.Summary)
		}
	}
	if o.err != nil {
		summaries = append(summaries, o.err.Error())
	}
	return strings.Join(summaries, "; ")
}
