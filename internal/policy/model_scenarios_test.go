package policy

import (
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

// A scenario is a short series of related operations on the first resource, which independent random steps would
// rarely produce. It asserts nothing itself. config is a copy of the applied configuration.
type scenario func(s *sequence, config *modelConfig)

var scenarios = []scenario{
	(*sequence).revertRelief,
	(*sequence).changeFallbackDuringWait,
	(*sequence).importWithOldAcceptance,
	(*sequence).reduceWithUnknownUser,
	(*sequence).changeDuringBlock,
	(*sequence).changeDuringBlock,
	(*sequence).repeatFailedWriteOutside,
	(*sequence).renameUnmanagedUser,
	(*sequence).reassignConfiguredName,
	(*sequence).reduceAfterRecordings,
	(*sequence).reduceAfterRecordings,
	(*sequence).reduceAfterClearedRecording,
	(*sequence).reduceForInactiveUser,
	(*sequence).deleteRuleBeforeAdoption,
	(*sequence).continueAfterPartialApply,
	(*sequence).continueAfterPartialApply,
	(*sequence).reduceFallbackOfUserPolicy,
}

func (s *sequence) runScenario() {
	if record := s.resources[0].record; record.config != nil {
		s.focusEndpoint, s.focusUser = pick(s, record.config.endpoints...), s.pickUser()
		pick(s, scenarios...)(s, record.config.clone())
	}
}

// applyNext applies config to the first resource, a second after the previous operation.
func (s *sequence) applyNext(config *modelConfig, faults runFaults) {
	if s.advanceClock(time.Second); !s.t.Failed() {
		s.applyChange(s.resources[0], config.clone(), faults)
	}
}

// setFocusLimit sets the limit of the focus user on the focus endpoint in config.
func (s *sequence) setFocusLimit(config *modelConfig, limit int64) {
	config.overrides[s.focusEndpoint][s.focusUser.name] = limit
}

// revertRelief makes the focus user exceed their limit, increases it outside Terraform, and applies config.
func (s *sequence) revertRelief(config *modelConfig) {
	if rule := findEffectiveRule(s.oracle.listRules(s.focusEndpoint), s.focusUser); rule != nil {
		s.sendBurst(s.focusEndpoint, s.focusUser, int(rule.limit)+1)
		s.advanceClock(time.Hour)
		s.setRuleLimit(*rule, 2*rule.limit)
		s.applyNext(config, runFaults{})
	}
}

// changeFallbackDuringWait removes the focus user's limit, and edits the rule that they fall back to during a wait.
func (s *sequence) changeFallbackDuringWait(config *modelConfig) {
	s.setFocusLimit(config, slices.Max(modelLimits))
	s.applyNext(config, runFaults{})
	s.sendBurst(s.focusEndpoint, s.focusUser, pick(s, modelBursts[:2]...))
	for _, entries := range config.listLimits() {
		delete(entries, s.focusUser.name)
	}
	s.applyNext(config, runFaults{kind: rateLimited, requestCount: 1, duringWait: []operation{
		{1, (*sequence).sendTraffic},
		{2, func(s *sequence) {
			isShared := func(rule modelRule) bool { return rule.audience.user == nil }
			if rule := findEffectiveRule(
				filterRules(s.oracle.listRules(s.focusEndpoint), isShared),
				s.focusUser,
			); rule != nil {
				s.setRuleLimit(*rule, 1)
			}
		}},
	}})
}

func (s *sequence) importWithOldAcceptance(config *modelConfig) {
	config.accepted[pick(s, "*", s.focusUser.name)] = 1
	s.applyNext(config, runFaults{})
	s.exemptUser()
	s.importConfig(s.resources[0], s.resources[0], config.clone())
}

func (s *sequence) reduceWithUnknownUser(config *modelConfig) {
	s.addUnknownUserCount()
	if s.isChosen(30) {
		s.passTime()
	}
	config.overrides[s.focusEndpoint]["*"] = pick(s, modelLimits[:2]...)
	s.applyNext(config, runFaults{})
}

// changeDuringBlock blocks a user who has their own limit, and then makes a change that may end the block.
func (s *sequence) changeDuringBlock(config *modelConfig) {
	config.limits[s.focusUser.name] = pick(s, modelLimits[3:]...)
	s.applyNext(config, runFaults{})
	s.blockUser()
	switch s.random.IntN(5) {
	case 0:
		s.importConfig(s.resources[0], s.resources[0], config.clone())
	case 1:
		s.applyNext(config, runFaults{kind: rateLimited, target: simulator.ViolationsTable, requestCount: 2})
	case 2:
		moveIntoOverrides(config, s.focusUser.name)
		s.applyNext(config, runFaults{})
	default:
		pick[mutation](s, (*sequence).setLimit, (*sequence).removeLimit, (*sequence).toggleEndpoint)(s, config)
		s.applyNext(config, s.pickFaults())
	}
}

// repeatFailedWriteOutside fails the write of a block, which is then made outside Terraform or was committed, and
// applies the previous configuration.
func (s *sequence) repeatFailedWriteOutside(config *modelConfig) {
	s.setFocusLimit(config, slices.Max(modelLimits))
	s.applyNext(config, runFaults{})
	blocking := config.clone()
	s.setFocusLimit(blocking, 1)
	blocking.accepted[s.focusUser.name] = 1
	if s.isChosen(60) {
		s.applyNext(blocking, runFaults{kind: timedOutWrite, requestCount: unlimitedRequests})
		s.setUserLimit(s.focusEndpoint, s.focusUser, 1)
	} else {
		s.applyNext(blocking, runFaults{kind: lostResponse, requestCount: unlimitedRequests})
	}
	s.sendBurst(s.focusEndpoint, s.focusUser, pick(s, modelBursts...))
	s.applyNext(config, runFaults{})
}

func (s *sequence) renameUnmanagedUser(config *modelConfig) {
	if !matchesAnyEntry(config.unmanaged, s.focusUser) {
		config.unmanaged = append(config.unmanaged, s.focusUser.name)
	}
	for _, entries := range config.listLimits() {
		delete(entries, s.focusUser.name)
	}
	s.setUserLimit(s.focusEndpoint, s.focusUser, s.pickLimit())
	s.applyNext(config, runFaults{})
	s.renameUser()
	s.applyNext(config, runFaults{})
}

func (s *sequence) reassignConfiguredName(config *modelConfig) {
	s.setFocusLimit(config, pick(s, modelLimits[2:]...))
	s.applyNext(config, runFaults{})
	s.reassignName()
	s.applyNext(config, runFaults{})
}

// reduceAfterRecordings records for some days, perhaps with a later gap, and then reduces a limit.
func (s *sequence) reduceAfterRecordings(config *modelConfig) {
	s.recordForDays()
	switch s.random.IntN(3) {
	case 0:
		s.advanceClock(pick(s, 71*time.Hour, 73*time.Hour, 60*day))
	case 1:
		s.advanceClock(5 * day)
		s.record()
	}
	config.minEvidenceDays = pick[int64](s, 0, 1, 1)
	s.reduceFocusLimit(config)
}

// reduceFocusLimit applies config with a slightly lower limit for the focus user.
func (s *sequence) reduceFocusLimit(config *modelConfig) {
	if limit := findEffectiveLimit(s.oracle.listRules(s.focusEndpoint), s.focusUser); limit > 1 {
		s.setFocusLimit(config, min(limit, slices.Max(modelLimits))-1)
	}
	s.applyNext(config, runFaults{})
}

func (s *sequence) reduceAfterClearedRecording(config *modelConfig) {
	for _, user := range s.oracle.listNamedUsers() {
		s.sendBurst(s.focusEndpoint, user, 1)
	}
	s.advanceClock(pick(s, 3*time.Hour, 8*time.Hour))
	s.recordWithClearing()
	s.reduceFocusLimit(config)
}

func (s *sequence) reduceForInactiveUser(config *modelConfig) {
	s.sendBurst(s.focusEndpoint, s.focusUser, pick(s, modelBursts...))
	s.setUserActive(s.focusUser, false)
	s.setFocusLimit(config, 1)
	s.applyNext(config, runFaults{})
	s.setUserActive(s.focusUser, true)
}

// deleteRuleBeforeAdoption adopts the rules of an endpoint, one of which may be deleted between plan and apply.
func (s *sequence) deleteRuleBeforeAdoption(config *modelConfig) {
	s.focusEndpoint = pick(s, modelEndpoints...)
	if !slices.Contains(config.endpoints, s.focusEndpoint) {
		s.addOutsideRule()
		config.endpoints = slices.Sorted(slices.Values(append(config.endpoints, s.focusEndpoint)))
		s.oracle.copyRules(config, s.focusEndpoint)
		s.applyNext(config, runFaults{kind: stalePlan, beforeApply: []operation{{1, (*sequence).deleteRule}}})
	}
}

// continueAfterPartialApply fails a large change after its first writes, and then retries, reverts or destroys it.
func (s *sequence) continueAfterPartialApply(config *modelConfig) {
	changed := config.clone()
	changed.limits[s.pickKey()], changed.limits[s.pickKey()] = s.pickLimit(), s.pickLimit()
	changed.accepted["*"] = 1
	s.toggleEndpoint(changed)
	s.mutateConfig(changed)
	s.applyNext(changed, runFaults{
		kind: pick(s, rejectedWrite, timedOutWrite, lostResponse), skipCount: pick(s, 1, 2, 3),
		requestCount: unlimitedRequests,
	})
	for range s.random.IntN(3) {
		s.runOperation(outsideOperations)
	}
	if s.isChosen(70) {
		s.applyNext(pick(s, config, changed), runFaults{})
	} else if !s.t.Failed() {
		s.applyConfig(s.resources[0], nil, runFaults{})
	}
}

// reduceFallbackOfUserPolicy drops an endpoint from the user policy, in the plan that changes the limit for all users.
func (s *sequence) reduceFallbackOfUserPolicy(config *modelConfig) {
	userPolicy := s.resources[len(s.resources)-1]
	if !userPolicy.isUserPolicy {
		return
	}
	own := s.pickConfig(userPolicy)
	user := s.oracle.resolveKey(own.user).user
	for _, entries := range config.listLimits() {
		delete(entries, user.name)
	}
	config.overrides[s.focusEndpoint]["*"] = slices.Max(modelLimits)
	s.applyNext(config, runFaults{})
	own.setEndpointLimit(s.focusEndpoint, slices.Max(modelLimits))
	s.applyConfig(userPolicy, own.clone(), runFaults{})

	if s.isChosen(30) {
		s.editMarker()
		s.applyNext(config, runFaults{})
	}
	s.advanceClock(time.Second)
	s.sendBurst(s.focusEndpoint, user, pick(s, modelBursts...))
	own.setEndpointLimit(s.focusEndpoint, 0)
	config.overrides[s.focusEndpoint]["*"] = s.pickLimit()
	s.applyTwoConfigs(config, own)
}
