package e2e

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const (
	soakPolicyCount = 4
	// tablesPerPolicy is the number of tables reserved for the endpoints of each policy.
	tablesPerPolicy   = 3
	meanRoundsPerKill = 3
	unmanagedSoakUser = "svc_cmdb_sync"
	// These users have a user policy, in the root module of the endpoint policies and in another one.
	sameModuleUser  = "import.bot"
	otherModuleUser = "svc_reporting"
)

var soakAudiences = []string{
	"all",
	"role:itil",
	"role:import_admin",
	"user:itil",
	"user:abel.tuter",
	"user:svc_monitoring",
}

// policyConfig is the configuration of one policy resource.
type policyConfig struct {
	limits limitSet
	// endpoints maps each endpoint to its override, which may be empty.
	endpoints map[string]limitSet
}

func (c *policyConfig) formatArguments() []string {
	endpoints := slices.Sorted(maps.Keys(c.endpoints))
	var pairs []string
	for _, endpoint := range endpoints {
		pairs = append(pairs, endpoint, strings.Join(c.endpoints[endpoint].formatArguments(), ", "))
	}
	return append(
		c.limits.formatArguments(),
		endpointsArg(endpoints...),
		overridesArg(pairs...),
		`unmanaged_users = ["svc_cmdb_*"]`,
	)
}

// policySoak is the soak test of policies and user policies.
type policySoak struct {
	*soak
	configs map[string]*policyConfig
	// managedEndpoints lists the endpoints in state, on which an additional rule is drift.
	managedEndpoints []string
	// applied holds the limits of the last round, by endpoint.
	applied map[string]limitSet
	// releasedRules lists the rules that this round must not delete: no policy applied them, and none owns them now.
	releasedRules []row

	// userLimits holds the limits of each user policy, by user and endpoint. An empty policy is destroyed.
	userLimits map[string]map[string]int

	// otherModule is a second root module, with the user policy of otherModuleUser and rule resources for
	// unmanagedSoakUser. unmanagedLimits holds the limits of those rules by endpoint.
	otherModule     *testEnv
	unmanagedLimits map[string]int
}

func newPolicySoak(s *soak) soakSubject {
	return &policySoak{
		soak:            s,
		configs:         map[string]*policyConfig{},
		otherModule:     s.newSiblingModule(),
		unmanagedLimits: map[string]int{},
		userLimits:      map[string]map[string]int{sameModuleUser: {}, otherModuleUser: {}},
	}
}

func formatSoakEndpoint(policy, table int) string {
	return fmt.Sprintf("GET /now/v2/table/u_p%d_%d", policy, table)
}

func (s *policySoak) mutate() {
	r := s.random
	if len(s.managedEndpoints) > 0 && r.IntN(3) == 0 {
		s.injectDrift(pickRandom(r, s.managedEndpoints...))
		return
	}
	if r.IntN(4) == 0 {
		s.mutateUserPolicy(pickRandom(r, sameModuleUser, otherModuleUser))
		return
	}
	policyIndex := r.IntN(soakPolicyCount)
	label, endpoint := fmt.Sprint("p", policyIndex), formatSoakEndpoint(policyIndex, r.IntN(tablesPerPolicy))
	if s.configs[label] == nil {
		s.configs[label] = &policyConfig{
			endpoints: map[string]limitSet{endpoint: {}},
			limits:    limitSet{"all": 100},
		}
	}
	config := s.configs[label]
	switch choice := r.IntN(28); {
	case choice < 9:
		config.limits[pickRandom(r, soakAudiences...)] = 1 + r.IntN(1000)
	case choice < 12:
		delete(config.limits, pickRandom(r, soakAudiences...))
	case choice < 15:
		config.endpoints[endpoint] = limitSet{}
	case choice < 20:
		config.endpoints[endpoint] = config.endpoints[endpoint].mergeOverride(
			limitSet{pickRandom(r, soakAudiences...): 1 + r.IntN(1000)},
		)
	case choice < 23:
		s.unmanagedLimits[endpoint] = 1 + r.IntN(1000)
	case choice < 25:
		delete(s.unmanagedLimits, endpoint)
	case choice < 27:
		delete(config.endpoints, endpoint)
	default:
		clear(config.endpoints)
	}
	if len(config.endpoints) == 0 {
		delete(s.configs, label)
	}
}

func (s *policySoak) injectDrift(endpoint string) {
	r := s.random
	rules := s.ListRows(rulesTable, row{"rest_api_resource": endpoint})
	rules = slices.DeleteFunc(rules, func(rule row) bool {
		return rule["user"] == s.userID(unmanagedSoakUser) || s.findUserLimits(rule) != nil
	})
	slices.SortFunc(rules, func(a, b row) int { return strings.Compare(a["requests"], b["requests"]) })
	if len(rules) == 0 || r.IntN(3) == 0 {
		// The rule is either extra or a duplicate, depending on the policy.
		s.AddRule(row{
			"name":     fmt.Sprint("manual ", r.Uint64()),
			"table":    path.Base(endpoint),
			"requests": strconv.Itoa(1 + r.IntN(1000)),
			"type":     "User",
			"user":     s.userID(pickRandom(r, "itil", "admin")),
		})
		return
	}
	id := pickRandom(r, rules...).ID()
	pickRandom(r,
		func() { s.DeleteRow(rulesTable, id) },
		func() { s.UpdateRow(rulesTable, id, row{"requests": strconv.Itoa(r.IntN(1000))}) },
		func() { s.UpdateRow(rulesTable, id, row{"active": "false"}) },
		func() { s.UpdateRow(rulesTable, id, row{"name": fmt.Sprint("renamed ", r.Uint64())}) },
		func() { s.UpdateRow(rulesTable, id, row{"type": "User", "user": s.userID("admin")}) },
		s.SimulateClone,
	)()
}

func (s *policySoak) applyRound() {
	var blocks []string
	s.managedEndpoints = nil
	for _, label := range slices.Sorted(maps.Keys(s.configs)) {
		blocks = append(blocks, policyBlock(label, s.configs[label].formatArguments()...))
		s.managedEndpoints = append(s.managedEndpoints, slices.Sorted(maps.Keys(s.configs[label].endpoints))...)
	}
	s.releasedRules, s.applied = s.listReleasedRules(), s.computeLimits()
	s.applyOtherModule()
	s.writeConfig(append(blocks, s.formatUserPolicy(sameModuleUser))...)
	if s.random.IntN(meanRoundsPerKill) == 0 {
		s.killApply(1 + s.random.IntN(6))
	}
	s.apply().assertNotContains("may have a duplicate")
}

func (s *policySoak) applyOtherModule() {
	var blocks []string
	for endpoint, limit := range s.unmanagedLimits {
		blocks = append(blocks, ruleBlock(path.Base(endpoint), fmt.Sprintf("endpoint = %q", endpoint),
			fmt.Sprintf("user = %q", unmanagedSoakUser), fmt.Sprint("requests_per_hour = ", limit)))
	}
	s.otherModule.writeConfig(append(blocks, s.formatUserPolicy(otherModuleUser))...).apply().
		assertNotContains("may have a duplicate")
}

// killApply sends SIGKILL to an apply at write request number atWrite, and restores the previous state file.
func (s *policySoak) killApply(atWrite int) {
	state, _ := s.workspace.ReadFile("terraform.tfstate") // no state file exists in the first round
	command := s.workspace.NewCommand(s.t.Context(), "apply", "-auto-approve", "-lock=false")
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	s.mu.Lock()
	s.onWrite = func() {
		atWrite--
		if atWrite == 0 && syscall.Kill(-command.Process.Pid, syscall.SIGKILL) == nil {
			s.killCount++
		}
	}
	err := command.Start()
	s.mu.Unlock()
	fixture.RequireNoError(s.t, err)
	_ = command.Wait() // an apply with fewer than atWrite writes is not killed

	s.mu.Lock()
	s.onWrite = nil
	s.mu.Unlock()
	s.writeFile("terraform.tfstate", state)
}

// computeLimits returns the configured limits of every resource, by endpoint.
func (s *policySoak) computeLimits() map[string]limitSet {
	limits := map[string]limitSet{}
	for _, config := range s.configs {
		for endpoint, override := range config.endpoints {
			limits[endpoint] = config.limits.mergeOverride(override)
		}
	}
	for endpoint, limit := range s.unmanagedLimits {
		limits[endpoint] = limits[endpoint].mergeOverride(limitSet{"user:" + unmanagedSoakUser: limit})
	}
	for user, byEndpoint := range s.userLimits {
		for endpoint, limit := range byEndpoint {
			limits[endpoint] = limits[endpoint].mergeOverride(limitSet{"user:" + user: limit})
		}
	}
	return limits
}

// isOwned reports whether a configured resource owns rule.
func (s *policySoak) isOwned(rule row) bool {
	if limits := s.findUserLimits(rule); limits != nil {
		return limits[rule["rest_api_resource"]] > 0
	}
	return slices.Contains(s.managedEndpoints, rule["rest_api_resource"])
}

// listReleasedRules returns the rules that no configured resource owns, except one for each applied limit.
func (s *policySoak) listReleasedRules() []row {
	var released []row
	for endpoint, limits := range s.applied {
		applied := strings.Fields(limits.String())
		for _, rule := range s.ListRows(rulesTable, row{"rest_api_resource": endpoint}) {
			if index := slices.Index(applied, s.formatLimit(rule)); index >= 0 {
				applied = slices.Delete(applied, index, index+1)
			} else if !s.isOwned(rule) {
				released = append(released, rule)
			}
		}
	}
	return released
}

func (s *policySoak) assertConsistent() {
	for _, rule := range s.releasedRules {
		if len(s.ListRows(rulesTable, rule)) == 0 {
			s.t.Fatalf("the released rule %v was modified or deleted, expected no write", rule)
		}
		s.DeleteRow(rulesTable, rule.ID())
	}
	ruleCount := simulator.BuiltInRuleCount
	for endpoint, limits := range s.applied {
		s.assertLimits(endpoint, limits.String())
		ruleCount += len(limits)
	}
	fixture.AssertEqual(s.t, "rules on the instance", len(s.ListRows(rulesTable, nil)), ruleCount)
	fixture.AssertEqual(
		s.t,
		"marked rules",
		s.countMarkedRules(),
		len(s.userLimits[sameModuleUser])+len(s.userLimits[otherModuleUser]),
	)
	policyCount := len(s.configs) + min(len(s.userLimits[sameModuleUser]), 1)
	fixture.AssertEqual(s.t, "policies in state", len(s.readState().Resources), policyCount)
}
