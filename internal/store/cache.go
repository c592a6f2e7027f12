package store

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// ruleCache is an indexed copy of the rules table, updated by this process's reads and writes.
type ruleCache struct {
	mu         sync.RWMutex
	byID       map[string]*Stored
	byName     index[string]
	byEndpoint index[string]
	byTarget   index[target]
	// sharedByEndpoint holds the rules that are not for a single user.
	sharedByEndpoint index[string]
	byAudience       index[ratelimit.Audience]

	// version is a logical clock that orders reads and writes.
	version int
	// loadedAt is the version at which the last read of the whole table started.
	loadedAt int
	// updatedAt is, by sys_id, the version at which the last write finished or the last partial read started.
	updatedAt map[string]int
	// discoveredAt is, by sys_id, the version at which a read added the rule. A write deletes the entry.
	discoveredAt map[string]int

	// apiTitles maps an endpoint to the API titles of its rules, including deleted ones.
	apiTitles map[string][]string
	// maxNameLength is the longest stored name in characters, a lower bound on the column's length.
	maxNameLength int
}

// target is an endpoint and an audience. At most one rule should exist for each.
type target struct {
	endpoint string
	audience ratelimit.Audience
}

func newTarget(rule ratelimit.Rule) target {
	return target{endpoint: rule.Endpoint.Canonical, audience: rule.Audience.Key()}
}

type index[K comparable] map[K][]*Stored

func (i index[K]) add(key K, rule *Stored) { i[key] = append(i[key], rule) }

func (i index[K]) remove(key K, rule *Stored) {
	i[key] = slices.DeleteFunc(i[key], func(other *Stored) bool { return other == rule })
}

func newRuleCache() *ruleCache {
	return &ruleCache{
		byID:             map[string]*Stored{},
		byName:           index[string]{},
		byEndpoint:       index[string]{},
		byTarget:         index[target]{},
		sharedByEndpoint: index[string]{},
		byAudience:       index[ratelimit.Audience]{},
		updatedAt:        map[string]int{},
		discoveredAt:     map[string]int{},
		apiTitles:        map[string][]string{},
	}
}

func (c *ruleCache) get(id string) (Stored, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if rule := c.byID[id]; rule != nil {
		return *rule, true
	}
	return Stored{}, false
}

func (c *ruleCache) listByName(name string) []Stored { return listByKey(c, c.byName, name) }

func (c *ruleCache) listByEndpoint(endpoint string) []Stored {
	return listByKey(c, c.byEndpoint, endpoint)
}

func (c *ruleCache) listByTarget(rule ratelimit.Rule) []Stored {
	return listByKey(c, c.byTarget, newTarget(rule))
}

// findByAudience returns a rule for audience on any endpoint, and whether one exists.
func (c *ruleCache) findByAudience(audience ratelimit.Audience) (Stored, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if rules := c.byAudience[audience.Key()]; len(rules) > 0 {
		return *rules[0], true
	}
	return Stored{}, false
}

func (c *ruleCache) hasRuleFor(kind ratelimit.AudienceKind, principal ratelimit.Principal) bool {
	_, exists := c.findByAudience(ratelimit.Audience{Kind: kind, Principal: principal})
	return exists
}

// getAPITitle returns the API title of the rules on endpoint, or "" unless there is exactly one title.
func (c *ruleCache) getAPITitle(endpoint string) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if titles := c.apiTitles[endpoint]; len(titles) == 1 {
		return titles[0]
	}
	return ""
}

// matchesStoredName reports whether stored equals name, or could be name truncated to the column's length.
func (c *ruleCache) matchesStoredName(name, stored string) bool {
	rest, isPrefix := strings.CutPrefix(name, stored)
	if !isPrefix || rest == "" {
		return isPrefix
	}
	// Stored names are trimmed, so whitespace may have preceded the truncation point.
	truncatedLength := utf8.RuneCountInString(name) - utf8.RuneCountInString(strings.TrimSpace(rest))
	c.mu.RLock()
	defer c.mu.RUnlock()
	return stored != "" && truncatedLength >= min(c.maxNameLength, ratelimit.DefaultColumnLength)
}

func listByKey[K comparable](c *ruleCache, rules index[K], key K) []Stored {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return copyRules(rules[key])
}

// listAll returns all rules, sorted by name and then sys_id.
func (c *ruleCache) listAll() []Stored {
	c.mu.RLock()
	defer c.mu.RUnlock()
	byName := func(a, b *Stored) int { return ratelimit.CompareRules(a.Rule, b.Rule) }
	return copyRules(slices.SortedFunc(maps.Values(c.byID), byName))
}

func copyRules(rules []*Stored) []Stored {
	copied := make([]Stored, len(rules))
	for i, rule := range rules {
		copied[i] = *rule
	}
	return copied
}

// beginRead returns the version to pass to replaceAll or merge with the results of a read that starts now.
func (c *ruleCache) beginRead() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	return c.version
}

// isNewer reports whether the entry for id, or its absence, is more recent than a read that started at startedAt.
func (c *ruleCache) isNewer(id string, startedAt int) bool {
	return max(c.updatedAt[id], c.loadedAt) > startedAt
}

// merge stores rules and removes deletedIDs, which are the results of a partial read that started at startedAt.
// It keeps newer entries.
func (c *ruleCache) merge(startedAt int, rules []Stored, deletedIDs ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	for _, id := range deletedIDs {
		if !c.isNewer(id, startedAt) {
			c.removeFromIndexes(id)
			c.updatedAt[id] = startedAt
		}
	}
	for _, rule := range rules {
		if c.isNewer(rule.ID, startedAt) {
			continue
		}
		if c.byID[rule.ID] == nil {
			c.discoveredAt[rule.ID] = c.version
		}
		c.removeFromIndexes(rule.ID)
		c.addToIndexes(&rule)
		c.updatedAt[rule.ID] = startedAt
	}
}

// replaceAll replaces the cache's contents with rules, the result of a full read that started at startedAt. It keeps
// newer entries.
func (c *ruleCache) replaceAll(startedAt int, rules []Stored) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.version++
	kept := slices.DeleteFunc(
		slices.Collect(maps.Values(c.byID)),
		func(rule *Stored) bool { return !c.isNewer(rule.ID, startedAt) },
	)
	for _, rule := range rules {
		if c.isNewer(rule.ID, startedAt) {
			continue
		}
		if c.byID[rule.ID] == nil {
			c.discoveredAt[rule.ID] = c.version
		}
		kept = append(kept, &rule)
	}
	c.loadedAt = max(c.loadedAt, startedAt)
	clear(c.byID)
	clear(c.byName)
	clear(c.byEndpoint)
	clear(c.byTarget)
	clear(c.sharedByEndpoint)
	clear(c.byAudience)
	for _, rule := range kept {
		c.addToIndexes(rule)
	}
}

// newForeignRowPredicate returns a predicate for the rows that a create starting now cannot have inserted: those that
// are already cached, and those that other writes add. It is false for rows that a later read discovers.
func (c *ruleCache) newForeignRowPredicate() func(id string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	startedAt := c.version
	return func(id string) bool {
		c.mu.RLock()
		defer c.mu.RUnlock()
		return c.byID[id] != nil && c.discoveredAt[id] <= startedAt
	}
}

// listEndpoints returns the valid endpoints that have a rule, sorted.
func (c *ruleCache) listEndpoints() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var endpoints []string
	for endpoint, rules := range c.byEndpoint {
		if len(rules) > 0 && rules[0].Endpoint.IsValid() {
			endpoints = append(endpoints, endpoint)
		}
	}
	slices.Sort(endpoints)
	return endpoints
}

func (c *ruleCache) put(rule Stored) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeFromIndexes(rule.ID)
	c.addToIndexes(&rule)
	c.version++
	c.updatedAt[rule.ID] = c.version
	delete(c.discoveredAt, rule.ID)
}

func (c *ruleCache) remove(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeFromIndexes(id)
	c.version++
	c.updatedAt[id] = c.version
}

func (c *ruleCache) addToIndexes(rule *Stored) {
	c.byID[rule.ID] = rule
	c.maxNameLength = max(c.maxNameLength, utf8.RuneCountInString(rule.Name))
	if titles := c.apiTitles[rule.Endpoint.Canonical]; rule.API != "" && !slices.Contains(titles, rule.API) {
		c.apiTitles[rule.Endpoint.Canonical] = append(titles, rule.API)
	}
	c.byName.add(rule.Name, rule)
	c.byEndpoint.add(rule.Endpoint.Canonical, rule)
	c.byTarget.add(newTarget(rule.Rule), rule)
	if rule.Audience.Kind != ratelimit.SingleUser {
		c.sharedByEndpoint.add(rule.Endpoint.Canonical, rule)
	}
	c.byAudience.add(rule.Audience.Key(), rule)
}

func (c *ruleCache) removeFromIndexes(id string) {
	if rule := c.byID[id]; rule != nil {
		delete(c.byID, id)
		c.byName.remove(rule.Name, rule)
		c.byEndpoint.remove(rule.Endpoint.Canonical, rule)
		c.byTarget.remove(newTarget(rule.Rule), rule)
		c.sharedByEndpoint.remove(rule.Endpoint.Canonical, rule)
		c.byAudience.remove(rule.Audience.Key(), rule)
	}
}
