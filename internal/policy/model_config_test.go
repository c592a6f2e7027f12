package policy

import (
	"maps"
	"slices"
	"strings"
)

// toConfig returns c as the provider decodes it, or nil if c is nil.
func (c *modelConfig) toConfig() *Config {
	if c == nil {
		return nil
	}
	if c.user != "" {
		return c.toUserConfig()
	}
	config := newConfig(c.limits, c.endpoints...)
	for _, endpoint := range c.endpoints {
		if len(c.overrides[endpoint]) > 0 {
			config.Overrides = append(config.Overrides, newLimits(c.overrides[endpoint], endpoint))
		}
	}
	config.Unmanaged, config.Accepted = slices.Clone(c.unmanaged), maps.Clone(c.accepted)
	config.MinEvidenceDays, config.WarnOnly = c.minEvidenceDays, c.isWarnOnly
	return config
}

func newEmptyModelConfig(endpoints ...string) *modelConfig {
	config := &modelConfig{endpoints: endpoints, limits: limits{}, overrides: map[string]limits{}, accepted: limits{}}
	for _, endpoint := range modelEndpoints {
		config.overrides[endpoint] = limits{}
	}
	return config
}

func (c *modelConfig) clone() *modelConfig {
	clone := *c
	clone.endpoints, clone.unmanaged = slices.Clone(c.endpoints), slices.Clone(c.unmanaged)
	clone.limits, clone.accepted, clone.overrides = maps.Clone(c.limits), maps.Clone(c.accepted), map[string]limits{}
	for endpoint, override := range c.overrides {
		clone.overrides[endpoint] = maps.Clone(override)
	}
	return &clone
}

// pickKey returns a key as for [newLimits].
func (s *sequence) pickKey() string {
	return pick(s, "*", "role:"+pick(s, modelRoles...), s.pickUser().name, s.pickUser().name)
}

func (s *sequence) pickEndpoints() []string {
	return slices.Compact(slices.Sorted(slices.Values([]string{s.pickEndpoint(), s.pickEndpoint()})))
}

func (s *sequence) newRandomConfig() *modelConfig {
	config := newEmptyModelConfig(s.pickEndpoints()...)
	if s.isChosen(85) {
		config.limits["*"] = pick(s, modelLimits[1:]...)
	}
	for range 1 + s.random.IntN(3) {
		config.limits[s.pickKey()] = pick(s, modelLimits[1:]...)
	}
	if s.isChosen(35) {
		s.toggleUnmanaged(config)
	}
	if s.isChosen(20) {
		config.minEvidenceDays = pick[int64](s, 1, 2)
	}
	return config
}

// newMatchingConfig returns a configuration that describes the active rules on endpoints.
func (o *oracle) newMatchingConfig(endpoints []string) *modelConfig {
	config := newEmptyModelConfig(endpoints...)
	for _, endpoint := range endpoints {
		o.copyRules(config, endpoint)
	}
	return config
}

// copyRules sets the override of config on endpoint to the active rules there.
func (o *oracle) copyRules(config *modelConfig, endpoint string) {
	for _, rule := range slices.Backward(o.listRules(endpoint)) {
		if rule.isActive && !rule.isMarked && !matchesAnyEntry(config.unmanaged, rule.audience.user) {
			config.overrides[endpoint][rule.audience.String()] = rule.limit
		}
	}
}

type mutation = func(*sequence, *modelConfig)

// mutateConfig makes one random change to config.
func (s *sequence) mutateConfig(config *modelConfig) {
	if config.user != "" {
		s.mutateUserConfig(config)
		return
	}
	pick[mutation](s,
		(*sequence).setLimit, (*sequence).setLimit, (*sequence).setLimit, (*sequence).setLimit,
		(*sequence).removeLimit, (*sequence).removeLimit, (*sequence).moveLimit,
		(*sequence).setAcceptedLimit, (*sequence).setAcceptance,
		(*sequence).toggleEndpoint, (*sequence).toggleEndpoint, (*sequence).toggleUnmanaged,
		(*sequence).keepDrift, (*sequence).followRenames, (*sequence).changeGateSettings,
	)(s, config)
}

// pickLimits returns the limits of config, or one of its overrides.
func (s *sequence) pickLimits(config *modelConfig) limits {
	return pick(s, config.limits, config.limits, config.overrides[pick(s, config.endpoints...)])
}

func (s *sequence) setLimit(config *modelConfig) {
	key := s.pickKey()
	if user := s.oracle.findUser(key); user != nil && s.isChosen(10) {
		key = user.id
	}
	s.pickLimits(config)[key] = s.pickLimit()
}

func (s *sequence) removeLimit(config *modelConfig) {
	entries := s.pickLimits(config)
	delete(entries, pick(s, append(slices.Sorted(maps.Keys(entries)), s.focusUser.name)...))
}

func (s *sequence) moveLimit(config *modelConfig) {
	moveIntoOverrides(config, pick(s, append(slices.Sorted(maps.Keys(config.limits)), s.focusUser.name)...))
}

// moveIntoOverrides moves the limit for key into an override on every endpoint, which changes no number.
func moveIntoOverrides(config *modelConfig, key string) {
	limit, exists := config.limits[key]
	for _, endpoint := range config.endpoints {
		if _, isOverridden := config.overrides[endpoint][key]; exists && !isOverridden {
			config.overrides[endpoint][key] = limit
		}
	}
	delete(config.limits, key)
}

func (s *sequence) setAcceptedLimit(config *modelConfig) {
	name, limit := s.pickUser().name, pick(s, modelLimits[:3]...)
	s.pickLimits(config)[name], config.accepted[name] = limit, limit
}

func (s *sequence) setAcceptance(config *modelConfig) {
	if key := pick(s, "*", s.pickUser().name); s.isChosen(75) {
		config.accepted[key] = pick(s, 1, s.pickLimit())
	} else {
		clear(config.accepted)
	}
}

func (s *sequence) toggleEndpoint(config *modelConfig) {
	endpoint := pick(s, s.focusEndpoint, pick(s, modelEndpoints...))
	switch index, exists := slices.BinarySearch(config.endpoints, endpoint); {
	case !exists:
		config.endpoints = slices.Insert(config.endpoints, index, endpoint)
		if s.isChosen(50) {
			s.oracle.copyRules(config, endpoint)
		}
	case len(config.endpoints) > 1:
		config.endpoints = slices.Delete(config.endpoints, index, index+1)
		clear(config.overrides[endpoint])
	}
}

// toggleUnmanaged adds or removes an entry of unmanaged_users. It usually removes the limit of a user whom it adds.
func (s *sequence) toggleUnmanaged(config *modelConfig) {
	user := s.pickUser()
	prefix, _, _ := strings.Cut(user.name, "_")
	entry := pick(s, user.name, user.name, user.id, prefix+"_*", prefix+"_*")
	if len(config.unmanaged) > 0 && s.isChosen(50) {
		config.unmanaged = config.unmanaged[1:]
	} else if !slices.Contains(config.unmanaged, entry) {
		config.unmanaged = append(config.unmanaged, entry)
		if s.isChosen(85) {
			for _, entries := range config.listLimits() {
				delete(entries, user.name)
			}
		}
	}
}

// keepDrift writes the actual rules of one endpoint into config.
func (s *sequence) keepDrift(config *modelConfig) {
	s.oracle.copyRules(config, pick(s, config.endpoints...))
}

// followRenames replaces each former name in the limits of config with that user's current name.
func (s *sequence) followRenames(config *modelConfig) {
	for _, entries := range config.listLimits() {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if user := s.oracle.findFormerUser(key); user != nil {
				entries[user.name] = entries[key]
				delete(entries, key)
			}
		}
	}
}

func (s *sequence) changeGateSettings(config *modelConfig) {
	config.minEvidenceDays, config.isWarnOnly = pick[int64](s, 0, 1, 1, 2), s.isChosen(25)
}
