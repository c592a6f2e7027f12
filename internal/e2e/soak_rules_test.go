package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

const soakLabelCount = 24

// ruleConfig is the configuration of one rule resource.
type ruleConfig struct {
	name, method, user, role, resetTrigger string
	limit                                  int
	active                                 bool
}

// ruleSoak is the soak test of rule resources.
type ruleSoak struct {
	*soak
	configs map[string]ruleConfig
	// unmanagedRuleNames lists rules that were created outside Terraform, which the apply must not delete.
	unmanagedRuleNames []string
	// A rule whose sys_id and audience both change cannot be identified, so at most one of these is set per round.
	isCloned, isAudienceChanged bool
}

func newRuleSoak(s *soak) soakSubject { return &ruleSoak{soak: s, configs: map[string]ruleConfig{}} }

func (s *ruleSoak) mutate() {
	r := s.random
	if managed := s.ListManagedRules(); len(managed) > 0 && r.IntN(4) == 0 {
		slices.SortFunc(managed, func(a, b row) int { return strings.Compare(a["table"], b["table"]) })
		id := pickRandom(r, managed...).ID()
		pickRandom(r,
			func() { s.DeleteRow(rulesTable, id) },
			func() { s.UpdateRow(rulesTable, id, row{"requests": strconv.Itoa(r.IntN(1000))}) },
			func() { s.UpdateRow(rulesTable, id, row{"active": pickRandom(r, "true", "false")}) },
			func() { s.changeAudience(id) },
			func() { s.DeleteRow(rulesTable, s.AddRule(row{"name": "transient", "table": "sc_request"})) },
			s.cloneInstance,
		)()
		return
	}

	label := fmt.Sprint("r", r.IntN(soakLabelCount))
	config, exists := s.configs[label]
	if len(s.ListRows(rulesTable, row{"table": "u_" + label, "sys_created_by": "admin"})) > 0 {
		return // an unmanaged rule uses this name
	}
	if !exists {
		config = ruleConfig{name: label, method: "GET", limit: 100, active: true, user: pickRandom(r, "", "itil")}
	} else if r.IntN(4) == 0 {
		delete(s.configs, label)
		if r.IntN(2) == 0 {
			s.replaceWithUnmanagedRule(label)
		}
		return
	}
	pickRandom(r,
		func() { config.limit = 1 + r.IntN(1000) },
		func() { config.active = !config.active },
		func() { config.name = fmt.Sprintf("%s, revision %d", label, r.IntN(1000)) },
		func() { config.method = pickRandom(r, "GET", "POST") },
		func() { config.user, config.role = pickRandom(r, "", "itil", "abel.tuter"), "" },
		func() { config.user, config.role = "", pickRandom(r, "itil", "import_admin") },
		func() { config.resetTrigger = strconv.Itoa(r.IntN(1000)) },
	)()
	s.configs[label] = config
}

func (s *ruleSoak) changeAudience(id string) {
	if !s.isCloned {
		s.isAudienceChanged = true
		s.UpdateRow(rulesTable, id, row{"type": "User", "user": s.userID("admin")})
	}
}

func (s *ruleSoak) cloneInstance() {
	if !s.isAudienceChanged {
		s.isCloned = true
		s.SimulateClone()
	}
}

// replaceWithUnmanagedRule replaces the rule for label with an unmanaged rule that has the same name and endpoint but a
// different user.
func (s *ruleSoak) replaceWithUnmanagedRule(label string) {
	for _, managedRule := range s.ListRows(rulesTable, row{"table": "u_" + label}) {
		s.DeleteRow(rulesTable, managedRule.ID())
		s.unmanagedRuleNames = append(s.unmanagedRuleNames, managedRule["name"])
		s.AddRule(
			row{
				"name":         managedRule["name"],
				"api_resource": managedRule["api_resource"],
				"table":        managedRule["table"],
				"type":         "User",
				"user":         s.userID("guest"),
			},
		)
	}
}

func (s *ruleSoak) applyRound() {
	s.writeConfig(s.formatBlocks()...).apply().assertNotContains("may have a duplicate")
}

// formatEndpoint returns the endpoint for label. Each label has its own table, so that all-users rules never conflict.
func (config ruleConfig) formatEndpoint(label string) string {
	return config.method + " /now/table/u_" + label
}

func (s *ruleSoak) formatBlocks() []string {
	var blocks []string
	for _, label := range slices.Sorted(maps.Keys(s.configs)) {
		config := s.configs[label]
		lines := []string{fmt.Sprint("requests_per_hour = ", config.limit), fmt.Sprint("active = ", config.active)}
		for name, value := range map[string]string{
			"name":          config.name,
			"endpoint":      config.formatEndpoint(label),
			"user":          config.user,
			"role":          config.role,
			"reset_trigger": config.resetTrigger,
		} {
			if value != "" {
				lines = append(lines, fmt.Sprintf("%s = %q", name, value))
			}
		}
		blocks = append(blocks, ruleBlock(label, lines...))
	}
	return blocks
}

func (s *ruleSoak) assertConsistent() {
	for _, name := range s.unmanagedRuleNames {
		s.DeleteRow(rulesTable, s.getServerRule(name).ID())
	}
	s.unmanagedRuleNames, s.isCloned, s.isAudienceChanged = nil, false, false
	s.assertStateMatchesServer(len(s.configs))
	state := s.readStateRules()
	for label, config := range s.configs {
		expected := row{
			"sys_id":            state[label].getAttribute("id"),
			"rest_api_resource": config.formatEndpoint(label),
			"requests":          strconv.Itoa(config.limit),
			"active":            strconv.FormatBool(config.active),
			"type":              "All",
		}
		if config.user != "" {
			expected["type"], expected["user"] = "User", s.userID(config.user)
		} else if config.role != "" {
			expected["type"], expected["role"] = "Role", s.roleID(config.role)
		}
		s.assertColumns(config.name, expected)
		fixture.AssertEqual(
			s.t,
			"the limit in state",
			state[label].getAttribute("requests_per_hour"),
			expected["requests"],
		)
	}
}
