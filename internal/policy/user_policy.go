package policy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// NewUserConfig returns the configuration of a user policy for user, with the limit of each endpoint in limits.
// user is empty while it is unknown. Its accept_throttling is an entry of Accepted, under any key.
func NewUserConfig(user string, limits map[ratelimit.Endpoint]int64) *Config {
	config := &Config{User: &user}
	config.Endpoints = reconcile.SortEndpoints(slices.Collect(maps.Keys(limits)))
	for _, endpoint := range config.Endpoints {
		config.Overrides = append(config.Overrides, Limits{
			Endpoints: []ratelimit.Endpoint{endpoint}, Users: map[string]int64{user: limits[endpoint]},
		})
	}
	return config
}

// UserLimits returns the limits of a configuration from [NewUserConfig], by canonical endpoint.
func (c *Config) UserLimits() map[string]int64 {
	limits := map[string]int64{}
	for _, override := range c.Overrides {
		limits[override.Endpoints[0].Canonical] = override.Users[*c.User]
	}
	return limits
}

// ImportUser returns the state of a user policy with every active single-user rule of user, a name or sys_id.
func (m *Manager) ImportUser(ctx context.Context, user string) (State, error) {
	if user = strings.TrimSpace(user); user == "" {
		return State{}, errors.New("a user policy is imported by its user's user_name or sys_id, and the import ID " +
			"is empty")
	}
	found := m.Directory.Find(ctx, ratelimit.SingleUser, user)[0]
	if found.Err != nil {
		return State{}, found.Err
	}
	rules, err := m.Store.ListVisibleRulesByUser(ctx, found.ID)
	if err != nil {
		return State{}, err
	}
	return m.markImported(newUserState(user, found.Principal, slices.DeleteFunc(rules, isNotUserPolicyRule))), nil
}

// ListUsers returns one user policy for each user who has an active single-user rule among rules, sorted by user.
func (m *Manager) ListUsers(ctx context.Context, rules []ratelimit.Rule) ([]State, error) {
	rules = slices.DeleteFunc(slices.Clone(rules), isNotUserPolicyRule)
	keys, err := m.Directory.ResolveAudienceKeys(ctx, rules)
	if err != nil {
		return nil, err
	}
	byKey := map[string][]ratelimit.Rule{}
	for _, rule := range rules {
		byKey[keys[rule.Audience.Key()]] = append(byKey[keys[rule.Audience.Key()]], rule)
	}
	var states []State
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		states = append(states, newUserState(key, byKey[key][0].Audience.Principal, byKey[key]))
	}
	return states, nil
}

// isNotUserPolicyRule reports whether no user policy can describe rule.
func isNotUserPolicyRule(rule ratelimit.Rule) bool {
	return !rule.Active || !rule.Endpoint.IsValid() || rule.Audience.Kind != ratelimit.SingleUser ||
		rule.Audience.ID == ""
}

// newUserState returns the state of a user policy with the effective limits of rules, whose user is called key.
func newUserState(key string, user ratelimit.Principal, rules []ratelimit.Rule) State {
	limits := map[ratelimit.Endpoint]int64{}
	for _, rule := range rules {
		if limit, exists := limits[rule.Endpoint]; !exists || rule.Limit < limit {
			limits[rule.Endpoint] = rule.Limit
		}
	}
	state := State{Config: *NewUserConfig(key, limits)}
	state.Private.addBinding(key, ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: user})
	return state
}
