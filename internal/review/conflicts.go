package review

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// ConflictDetector records what each resource in a plan claims and releases, and detects pairs of changes that cannot
// both succeed. Terraform plans resources one at a time in any order, so every check is symmetric.
type ConflictDetector struct {
	mu        sync.Mutex
	claimed   map[uniqueKey]ratelimit.Rule
	released  map[uniqueKey]ratelimit.Rule
	isRebound map[string]bool // keyed by the sys_id of each bound rule
	claims    map[string]*endpointClaims
	adopted   map[adoptionKey]bool
	writes    map[writeKey]plannedWrite

	resolveUser UserResolver
}

// uniqueKey is a value that must be unique among rules: a name, or the endpoint of an all-users rule.
type uniqueKey struct{ name, allUsersEndpoint string }

// NewConflictDetector returns an empty ConflictDetector that resolves users with resolveUser.
func NewConflictDetector(resolveUser UserResolver) *ConflictDetector {
	return &ConflictDetector{
		claimed:     map[uniqueKey]ratelimit.Rule{},
		released:    map[uniqueKey]ratelimit.Rule{},
		isRebound:   map[string]bool{},
		claims:      map[string]*endpointClaims{},
		resolveUser: resolveUser,
		adopted:     map[adoptionKey]bool{},
		writes:      map[writeKey]plannedWrite{},
	}
}

// RecordRule records a rule resource, changed or not. It returns an error if change conflicts with a recorded resource.
func (c *ConflictDetector) RecordRule(ctx context.Context, change RuleChange) error {
	return cmp.Or(c.recordRuleEndpoints(ctx, change), c.recordUniqueKeys(change))
}

func (c *ConflictDetector) recordUniqueKeys(change RuleChange) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, after := listUniqueKeys(change.Before), listUniqueKeys(change.After)
	for _, key := range before {
		if slices.Contains(after, key) {
			continue
		}
		if to, isClaimed := c.claimed[key]; isClaimed {
			return &MoveError{From: *change.Before, To: to, ByName: key.name != ""}
		}
		c.released[key] = *change.Before
	}
	for _, key := range after {
		// A rename may claim any name, so that two rules can swap names.
		isRename := key.name != "" && change.Before != nil
		if isRename || slices.Contains(before, key) {
			continue
		}
		if from, isReleased := c.released[key]; isReleased {
			return &MoveError{From: from, To: *change.After, ByName: key.name != ""}
		}
		if _, isClaimed := c.claimed[key]; isClaimed && key.name != "" {
			return &ratelimit.DuplicateNameError{Name: key.name}
		}
		c.claimed[key] = *change.After
	}
	return nil
}

// adoptionKey is an endpoint, and the user's sys_id for a user policy.
type adoptionKey struct{ endpoint, userID string }

// RecordAdoption records that a policy in this process has adopted the endpoints that change adds.
func (c *ConflictDetector) RecordAdoption(change reconcile.PolicyChange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, endpoint := range change.AddedEndpoints() {
		c.adopted[adoptionKey{endpoint.Canonical, change.Planned.User.ID}] = true
	}
}

// ExcludeAdopted returns the endpoints of applied that no policy in this process has adopted. Under
// create_before_destroy, an adopted endpoint belongs to the replacement, so the old policy must not delete its rules.
func (c *ConflictDetector) ExcludeAdopted(applied reconcile.Policy) []ratelimit.Endpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(applied.Endpoints), func(endpoint ratelimit.Endpoint) bool {
		return c.adopted[adoptionKey{endpoint.Canonical, applied.User.ID}]
	})
}

// RecordBinding records that a rule resource is bound to rule. isRebound is true if the resource previously had another
// sys_id. It returns a [*SharedRuleError] if two resources are bound to rule and either was rebound.
func (c *ConflictDetector) RecordBinding(rule ratelimit.Rule, isRebound bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	isOtherRebound, isBound := c.isRebound[rule.ID]
	if isOtherRebound || (isBound && isRebound) {
		return &SharedRuleError{Rule: rule}
	}
	c.isRebound[rule.ID] = isRebound
	return nil
}

func listUniqueKeys(rule *ratelimit.Rule) []uniqueKey {
	if rule == nil {
		return nil
	}
	var keys []uniqueKey
	if rule.Name != "" {
		keys = append(keys, uniqueKey{name: rule.Name})
	}
	if rule.Audience.Kind == ratelimit.AllUsers && rule.Endpoint.IsValid() {
		keys = append(keys, uniqueKey{allUsersEndpoint: rule.Endpoint.Canonical})
	}
	return keys
}
