package policy

import (
	"maps"
	"path"
	"slices"
	"time"
)

const userPolicyName = "user policy"

func (c *modelConfig) toUserConfig() *Config {
	byEndpoint := limits{}
	for _, endpoint := range c.endpoints {
		byEndpoint[endpoint] = c.overrides[endpoint][c.user]
	}
	config := newUserConfig(c.user, byEndpoint)
	config.Accepted, config.MinEvidenceDays, config.WarnOnly = maps.Clone(c.accepted), c.minEvidenceDays, c.isWarnOnly
	return config
}

// setEndpointLimit sets the limit of the user policy c on endpoint. A limit of 0 drops the endpoint.
func (c *modelConfig) setEndpointLimit(endpoint string, limit int64) {
	c.endpoints = slices.DeleteFunc(c.endpoints, func(other string) bool { return other == endpoint })
	if clear(c.overrides[endpoint]); limit > 0 {
		c.overrides[endpoint][c.user] = limit
		c.endpoints = slices.Sorted(slices.Values(append(c.endpoints, endpoint)))
	}
}

// setUser replaces the user of the user policy c with key.
func (c *modelConfig) setUser(key string) {
	for _, entries := range append(c.listLimits(), c.accepted) {
		if number, exists := entries[c.user]; exists {
			delete(entries, c.user)
			entries[key] = number
		}
	}
	c.user = key
}

// newMatchingUserConfig returns a user policy that describes the active single-user rules of the user key.
func (o *oracle) newMatchingUserConfig(key string) *modelConfig {
	config := newEmptyModelConfig()
	config.user = key
	for _, endpoint := range modelEndpoints {
		rule := findEffectiveRule(o.listRules(endpoint), o.resolveKey(key).user)
		if rule != nil && rule.audience.user != nil {
			config.setEndpointLimit(endpoint, rule.limit)
		}
	}
	return config
}

func (s *sequence) newRandomUserConfig() *modelConfig {
	user := s.pickUser()
	config := s.oracle.newMatchingUserConfig(pick(s, user.name, user.name, user.name, user.id))
	if len(config.endpoints) == 0 || s.isChosen(30) {
		config.setEndpointLimit(s.pickEndpoint(), pick(s, modelLimits[2:]...))
	}
	return config
}

func (s *sequence) mutateUserConfig(config *modelConfig) {
	switch s.random.IntN(10) {
	case 0, 1, 2:
		config.setEndpointLimit(s.pickEndpoint(), s.pickLimit())
	case 3, 4:
		config.setEndpointLimit(s.pickEndpoint(), 0)
	case 5:
		config.accepted[config.user] = pick(s, 1, s.pickLimit())
	case 6:
		config.setUser(pick(s, s.oracle.listNamedUsers()...).name)
	case 7:
		if renamed := s.oracle.findFormerUser(config.user); renamed != nil {
			config.setUser(renamed.name)
		}
	case 8:
		*config = *s.oracle.newMatchingUserConfig(config.user)
	default:
		s.changeGateSettings(config)
	}
}

// editMarker deletes the marker from the name of a rule, or copies it to a new rule for another user.
func (s *sequence) editMarker() {
	marked := filterRules(s.oracle.listRules(modelEndpoints...), func(rule modelRule) bool { return rule.isMarked })
	if len(marked) == 0 {
		return
	}
	rule, user := pick(s, marked...), pick(s, s.oracle.listNamedUsers()...)
	if user == rule.audience.user || s.isChosen(40) {
		s.UpdateRow(rulesTable, rule.id, row{"name": s.generateName("unmarked rule ")})
		s.logStep("delete the marker of %s", rule)
		return
	}
	name := s.generateName(rule.name[:len("[user_policy 0123456789] ")] + "copy ")
	s.UpdateRow(rulesTable, s.addRule(rule.endpoint, user.name, rule.limit), row{"name": name})
	s.logStep("copy %s with its marker for %s", rule, user)
}

func (s *sequence) changeTwoConfigs() {
	if userPolicy := s.resources[len(s.resources)-1]; userPolicy.isUserPolicy {
		shared, own := s.pickConfig(s.resources[0]), s.pickConfig(userPolicy)
		s.mutateConfig(shared)
		s.mutateConfig(own)
		s.applyTwoConfigs(shared, own)
	}
}

// applyTwoConfigs plans shared for the first resource and own for the user policy in one process, in random order, and
// applies both in another.
func (s *sequence) applyTwoConfigs(shared, own *modelConfig) {
	resources := []*modelResource{s.resources[0], s.resources[len(s.resources)-1]}
	if s.t.Failed() || s.oracle.hasCollidingKeys(resources[0].record) {
		return
	}
	resources[0].config, resources[1].config = shared, own
	if s.isChosen(50) {
		slices.Reverse(resources)
	}
	s.runTwoResources(resources, pick(s, runFaults{}, runFaults{}, runFaults{kind: lostResponse, requestCount: 1}))
}

func (s *sequence) runTwoResources(resources []*modelResource, faults runFaults) {
	var (
		checks pairCheck
		plans  [2]*savedPlan
	)
	for i, resource := range resources {
		s.logStep("RUN %s, as %d of 2: %s; %s", resource.name, i+1, resource.config, faults)
		checks[i] = s.oracle.newRunCheck(resource.record, resource.config, s.coverage.increment)
	}
	(&faultInjector{sequence: s}).runProcess(func(manager *Manager) {
		for i, resource := range resources {
			plans[i] = s.planResource(manager, resource, false)
		}
	})
	hasFailed, mustSucceed := plans[0].hasFailed() || plans[1].hasFailed(), checks.mustSucceed()
	s.logStep("    plan failed: %t %s %s", hasFailed, plans[0].formatErrors(), plans[1].formatErrors())
	if endpoint, user := checks.findThrottledUser(); user != nil {
		if !checks[0].mustFail() && !checks[1].mustFail() {
			s.coverage.increment("two resources: throttling together")
		}
		if !hasFailed {
			s.oracle.reportFailure("the two changes together throttle %s on %s", user, path.Base(endpoint))
		}
	}
	if mustSucceed {
		s.coverage.increment("two resources: required to succeed")
	}
	if hasFailed {
		if mustSucceed {
			s.oracle.reportFailure("two changes that break no invariant failed:\n%s%s", plans[0], plans[1])
		}
		return
	}

	s.advanceClock(time.Second)
	applier := &faultInjector{sequence: s, faults: faults}
	applier.runProcess(func(manager *Manager) {
		for i, resource := range resources {
			applier.check = s.oracle.newRunCheck(resource.record, resource.config, s.coverage.increment)
			mustSucceed = mustSucceed && faults.kind == noFault && applier.check.findObstacle() == noObstacle
			// The second resource's plan did not see the writes of the first.
			applier.check.hasOutsideChange = i > 0 && !checks.areIndependent()
			result := plans[i].applyWith(manager)
			s.logStep("    %s failed: %t %s", resource.name, result.hasFailed(), result.formatErrors())
			applier.check.checkResult(!result.hasFailed(), result.String())
			resource.recordResult(applier.check, result)
			if mustSucceed && result.hasFailed() {
				s.oracle.reportFailure("the apply of two changes that break no invariant failed:\n%s", result)
			}
		}
	})
}
