package policy

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

const (
	day = 24 * time.Hour
	// noLimit is the effective limit of a user to whom no rule applies.
	noLimit = math.MaxInt64
)

// oracle knows the true state of the instance. It reads rules and traffic from the simulator's tables.
type oracle struct {
	instance      *simulator.Instance
	now           func() time.Time
	reportFailure func(format string, arguments ...any)

	users     []*modelUser
	roleNames map[string]string // by sys_id
	// markers holds the user and endpoint for which each marker of a user policy was first seen.
	markers map[string]trafficKey
	evidenceRecord
}

func newOracle(instance *simulator.Instance, now func() time.Time, reportFailure func(string, ...any)) *oracle {
	o := &oracle{
		instance: instance, now: now, reportFailure: reportFailure, roleNames: map[string]string{},
		users:   []*modelUser{{id: ""}, {id: strings.Repeat("f", 32)}},
		markers: map[string]trafficKey{}, evidenceRecord: newEvidenceRecord(),
	}
	for _, role := range instance.ListRows(simulator.RolesTable, nil) {
		o.roleNames[role.ID()] = role["name"]
	}
	return o
}

// modelUser is a user. One without a name has counts, but no row in sys_user.
type modelUser struct {
	id, name    string
	formerNames []string
	roles       []string
	isActive    bool
}

func (u *modelUser) String() string { return cmp.Or(u.name, u.id, "(no user)") }

// isNamedIn reports whether text contains a name or the sys_id of u.
func (u *modelUser) isNamedIn(text string) bool {
	return slices.ContainsFunc(append([]string{u.String(), u.id}, u.formerNames...), func(reference string) bool {
		return reference != "" && strings.Contains(text, reference)
	})
}

func (o *oracle) listUnknownUsers() []*modelUser { return o.users[:2] }

func (o *oracle) listNamedUsers() []*modelUser { return o.users[2:] }

func (o *oracle) findUserFunc(matches func(*modelUser) bool) *modelUser {
	if index := slices.IndexFunc(o.users, matches); index >= 0 {
		return o.users[index]
	}
	return nil
}

// findUser returns the user whose sys_id or current name is reference, or nil.
func (o *oracle) findUser(reference string) *modelUser {
	return o.findUserFunc(func(user *modelUser) bool { return user.id == reference || user.String() == reference })
}

// findFormerUser returns the user who was renamed from name, or nil.
func (o *oracle) findFormerUser(name string) *modelUser {
	return o.findUserFunc(func(user *modelUser) bool { return slices.Contains(user.formerNames, name) })
}

// modelAudience is a role, a user or, if neither is set, all users.
type modelAudience struct {
	role string
	user *modelUser
}

var allUsers modelAudience

// String returns a as a configuration key.
func (a modelAudience) String() string {
	switch {
	case a.user != nil:
		return a.user.name
	case a.role != "":
		return "role:" + a.role
	}
	return "*"
}

func (a modelAudience) includes(user *modelUser) bool {
	return a == allUsers || a.user == user || slices.Contains(user.roles, a.role)
}

// precedence is lowest for the kind of audience whose rule wins.
func (a modelAudience) precedence() int {
	return slices.Index([]bool{a.user != nil, a.role != "", true}, true)
}

// modelRule is a row of the rules table, or a rule that a configuration describes.
type modelRule struct {
	id, name, endpoint string
	audience           modelAudience
	limit              int64
	isActive, isMarked bool
	updatedBy          string
	updatedAt          time.Time
}

func (r modelRule) String() string {
	text := fmt.Sprintf("[%s: %s = %d", path.Base(r.endpoint), r.audience, r.limit)
	if !r.isActive {
		text += ", inactive"
	}
	return text + "]"
}

// formatWithMarker is like String, and shows whether r belongs to a user policy.
func (r *modelRule) formatWithMarker() string {
	if r != nil && r.isMarked {
		return "marked " + r.String()
	}
	return fmt.Sprint(r)
}

// isEquivalent reports whether r and other have the same effect.
func (r modelRule) isEquivalent(other modelRule) bool {
	return r.endpoint == other.endpoint && r.audience == other.audience && r.limit == other.limit &&
		r.isActive == other.isActive
}

// listRules returns the rules on endpoints, in an order that does not depend on their random sys_ids.
func (o *oracle) listRules(endpoints ...string) []modelRule {
	var rules []modelRule
	for _, columns := range o.instance.ListRows(simulator.RulesTable, nil) {
		rule := modelRule{
			id: columns.ID(), name: columns["name"], endpoint: columns["rest_api_resource"],
			audience: modelAudience{role: o.roleNames[columns["role"]]},
			limit:    parseInteger(columns["requests"]), isActive: columns["active"] == "true",
			updatedBy: columns["sys_updated_by"], updatedAt: parseTimestamp(columns["sys_updated_on"]),
		}
		if columns["type"] == "User" {
			rule.audience.user = o.findUser(columns["user"])
		}
		if marker, _, _ := strings.Cut(rule.name, "]"); strings.HasPrefix(marker, "[user_policy ") {
			key := trafficKey{endpoint: rule.endpoint, user: rule.audience.user}
			o.markers[marker] = cmp.Or(o.markers[marker], key)
			rule.isMarked = o.markers[marker] == key
		}
		if slices.Contains(endpoints, rule.endpoint) {
			rules = append(rules, rule)
		}
	}
	slices.SortFunc(rules, func(a, b modelRule) int {
		return cmp.Or(strings.Compare(a.audience.String(), b.audience.String()), cmp.Compare(a.limit, b.limit),
			a.updatedAt.Compare(b.updatedAt))
	})
	return rules
}

func parseInteger(text string) int64 {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		panic(err)
	}
	return value
}

func parseTimestamp(text string) time.Time {
	value, err := time.Parse(time.DateTime, text)
	if err != nil {
		panic(err)
	}
	return value
}

func filterRules(rules []modelRule, keep func(modelRule) bool) []modelRule {
	return slices.DeleteFunc(slices.Clone(rules), func(rule modelRule) bool { return !keep(rule) })
}

func filterByEndpoint(rules []modelRule, endpoint string) []modelRule {
	return filterRules(rules, func(rule modelRule) bool { return rule.endpoint == endpoint })
}

func findRuleByID(rules []modelRule, id string) *modelRule {
	if index := slices.IndexFunc(rules, func(rule modelRule) bool { return rule.id == id }); index >= 0 {
		return &rules[index]
	}
	return nil
}

// findEffectiveRule returns the rule that limits user among one endpoint's rules, or nil.
func findEffectiveRule(rules []modelRule, user *modelUser) *modelRule {
	var effective *modelRule
	for i, rule := range rules {
		if rule.isActive && rule.audience.includes(user) && (effective == nil || cmp.Or(
			cmp.Compare(rule.audience.precedence(), effective.audience.precedence()),
			cmp.Compare(rule.limit, effective.limit)) < 0) {
			effective = &rules[i]
		}
	}
	return effective
}

func findEffectiveLimit(rules []modelRule, user *modelUser) int64 {
	if rule := findEffectiveRule(rules, user); rule != nil {
		return rule.limit
	}
	return noLimit
}

// modelWrite is a committed write. before is nil for a create, and after for a delete.
type modelWrite struct{ before, after *modelRule }

func (w modelWrite) String() string {
	return w.before.formatWithMarker() + " -> " + w.after.formatWithMarker()
}

func (w modelWrite) rule() modelRule { return *cmp.Or(w.before, w.after) }

// findWrite returns the difference between before and the current rules, after a request for the record id.
func (o *oracle) findWrite(before []modelRule, id string) (write modelWrite, isCommitted bool) {
	after := o.listRules(modelEndpoints...)
	for _, rule := range after {
		if findRuleByID(before, rule.id) == nil {
			return modelWrite{after: &rule}, true
		}
	}
	write = modelWrite{findRuleByID(before, id), findRuleByID(after, id)}
	return write, write.before != nil && (write.after == nil || *write.before != *write.after)
}

// modelConfig is a policy's configuration. The keys of its limits are as for [newLimits].
type modelConfig struct {
	// user is empty for an endpoint policy. A user policy has one override on each endpoint, and no other limit.
	user            string
	endpoints       []string
	limits          limits
	overrides       map[string]limits // by endpoint
	unmanaged       []string
	accepted        limits
	minEvidenceDays int64
	isWarnOnly      bool
}

func (c *modelConfig) String() string {
	if c == nil {
		return "destroy"
	}
	text := cmp.Or(c.user, fmt.Sprint(c.limits))
	for _, endpoint := range c.endpoints {
		text += fmt.Sprintf(" %s:%v", path.Base(endpoint), c.overrides[endpoint])
	}
	return strings.ReplaceAll(fmt.Sprintf("%s unmanaged:%v accepted:%v days:%d warn:%t",
		text, c.unmanaged, c.accepted, c.minEvidenceDays, c.isWarnOnly), "map[", "[")
}

// listLimits returns the limits of c, followed by its overrides.
func (c *modelConfig) listLimits() []limits {
	all := []limits{c.limits}
	for _, endpoint := range c.endpoints {
		all = append(all, c.overrides[endpoint])
	}
	return all
}

// listKeys is like listLimits, and includes the user of a user policy that has no limit.
func (c *modelConfig) listKeys() []limits {
	if c.user != "" {
		return []limits{{c.user: 1}}
	}
	return c.listLimits()
}

// numbers holds the configured limit of each audience on one endpoint.
type numbers map[modelAudience]int64

func (n numbers) toRules(endpoint string) []modelRule {
	var rules []modelRule
	for audience, limit := range n {
		rules = append(rules, modelRule{endpoint: endpoint, audience: audience, limit: limit, isActive: true})
	}
	return rules
}

// resolveKey returns the audience of a key. A name that no user has refers to its former user.
func (o *oracle) resolveKey(key string) modelAudience {
	if role, isRole := strings.CutPrefix(key, "role:"); isRole {
		return modelAudience{role: role}
	}
	return modelAudience{user: cmp.Or(o.findUser(key), o.findFormerUser(key))}
}

// resolveLimits returns the numbers of config on endpoint.
func (o *oracle) resolveLimits(config *modelConfig, endpoint string) numbers {
	resolved := numbers{}
	if slices.Contains(config.endpoints, endpoint) {
		for _, entries := range []limits{config.limits, config.overrides[endpoint]} {
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				resolved[o.resolveKey(key)] = entries[key]
			}
		}
	}
	return resolved
}

// resolvedLimits is the numbers of a configuration, and the user whom each key meant.
type resolvedLimits struct {
	byEndpoint map[string]numbers
	users      map[string]*modelUser
}

func (o *oracle) resolveAllLimits(config *modelConfig) resolvedLimits {
	all := resolvedLimits{map[string]numbers{}, map[string]*modelUser{}}
	for _, endpoint := range config.endpoints {
		all.byEndpoint[endpoint] = o.resolveLimits(config, endpoint)
	}
	for _, entries := range config.listKeys() {
		for key := range entries {
			all.users[key] = o.resolveKey(key).user
		}
	}
	return all
}

// matchesEntry reports whether an entry of unmanaged_users matches user, who may be nil.
func matchesEntry(entry string, user *modelUser) bool {
	prefix, isPattern := strings.CutSuffix(entry, "*")
	return user != nil &&
		(entry == user.id || entry == user.name || (isPattern && strings.HasPrefix(user.name, prefix)))
}

func matchesAnyEntry(entries []string, user *modelUser) bool {
	return slices.ContainsFunc(entries, func(entry string) bool { return matchesEntry(entry, user) })
}
