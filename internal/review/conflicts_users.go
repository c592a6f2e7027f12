package review

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// userClaim is a user policy's claim on one user's rule on an endpoint.
type userClaim struct {
	user       ratelimit.Audience
	isReleased bool
}

// UserOwnershipError reports a user's rule that both a user policy and another resource manage.
type UserOwnershipError struct {
	Endpoint string
	User     ratelimit.Audience
	// WithRule is true if the other resource is a rule, and false if it is a user policy.
	WithRule bool
	// IsTransfer is true if one of the resources releases the rule.
	IsTransfer bool
}

func (e *UserOwnershipError) Error() string {
	resources := "two user policies"
	if e.WithRule {
		resources = "a user policy and a rule resource"
	}
	if e.IsTransfer {
		return fmt.Sprintf("in this plan %s conflict on the rule for %s on %s: one would delete the rule that the "+
			"other adopts", resources, e.User, e.Endpoint)
	}
	return fmt.Sprintf("in this plan %s both manage the rule for %s on %s", resources, e.User, e.Endpoint)
}

// check returns a [*UserOwnershipError] for another claim on the same rule, unless both release it.
func (c userClaim) check(endpoint ratelimit.Endpoint, isOtherReleased, withRule bool) error {
	if c.isReleased && isOtherReleased {
		return nil
	}
	return &UserOwnershipError{
		Endpoint: endpoint.Canonical, User: c.user, WithRule: withRule, IsTransfer: c.isReleased || isOtherReleased,
	}
}

// recordUserPolicy is [ConflictDetector.RecordPolicy] for a user policy.
func (c *ConflictDetector) recordUserPolicy(ctx context.Context, change reconcile.PolicyChange) error {
	applied, planned := change.Applied.User, change.Planned.User
	if planned.ID == "" && planned.Name != "" {
		planned.Principal = c.resolveUser(ctx, planned.Principal)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	var conflict error
	for _, endpoint := range change.Endpoints() {
		isPlanned := change.Planned.HasEndpoint(endpoint)
		if isPlanned && planned.Label() != "" {
			conflict = cmp.Or(conflict, c.claimsOn(endpoint).addUserClaim(endpoint, userClaim{user: planned}))
		}
		if change.Applied.HasEndpoint(endpoint) && (!isPlanned || applied.Key() != planned.Key()) {
			conflict = cmp.Or(conflict, c.claimsOn(endpoint).addUserClaim(endpoint, userClaim{applied, true}))
		}
	}
	return conflict
}

// addUserClaim adds claim, and returns an error if it conflicts with an earlier one.
func (c *endpointClaims) addUserClaim(endpoint ratelimit.Endpoint, claim userClaim) error {
	if other, exists := c.users[claim.user.Key()]; exists {
		return claim.check(endpoint, other.isReleased, false)
	}
	c.users[claim.user.Key()] = claim
	for _, other := range c.rules {
		if other.rule.Audience.Equal(claim.user) {
			return claim.check(endpoint, other.isReleased, true)
		}
	}
	return nil
}

func (c *endpointClaims) checkRuleAgainstUserPolicies(claim ruleClaim) error {
	for _, other := range c.users {
		if claim.rule.Audience.Equal(other.user) {
			return other.check(claim.rule.Endpoint, claim.isReleased, true)
		}
	}
	return nil
}

// writeKey identifies the single-user rule that a write is for. ruleID is empty for a create.
type writeKey struct{ endpoint, userID, ruleID string }

// plannedWrite is a create, update or delete. If isAdoption is set, the rule is only adopted, and must not be deleted.
type plannedWrite struct{ isDelete, isAdoption, isUserPolicy bool }

// WriteConflictError reports a rule that an endpoint policy and a user policy would both write.
type WriteConflictError struct{ Rule ratelimit.Rule }

func (e *WriteConflictError) Error() string {
	return fmt.Sprintf("in this plan a policy and a user policy would both write the rule for %s on %s",
		e.Rule.Audience, e.Rule.Endpoint.Canonical)
}

// AdoptionConflictError reports a rule that a user policy would delete and an endpoint policy adopts.
type AdoptionConflictError struct{ Rule ratelimit.Rule }

func (e *AdoptionConflictError) Error() string {
	return fmt.Sprintf("in this plan a user policy would delete the rule for %s on %s that a policy adopts",
		e.Rule.Audience, e.Rule.Endpoint.Canonical)
}

// RecordWrites records the writes of change, whose actual rules have been read. It returns a [*WriteConflictError]
// if a policy of the other kind writes one of the same rules, unless both delete it. It returns an
// [*AdoptionConflictError] if a user policy deletes a rule that an endpoint policy adopts.
func (c *ConflictDetector) RecordWrites(change reconcile.PolicyChange) error {
	var conflict error
	isUserPolicy := change.IsUserPolicy()
	for endpointChange := range change.All() {
		for _, write := range endpointChange.Writes {
			own := plannedWrite{isDelete: write.Desired == nil, isUserPolicy: isUserPolicy}
			conflict = cmp.Or(conflict, c.recordWrite(*write.Rule(), own))
		}
		if !isUserPolicy {
			for _, rule := range endpointChange.AdoptedRules() {
				conflict = cmp.Or(conflict, c.recordWrite(rule, plannedWrite{isAdoption: true}))
			}
		}
	}
	return conflict
}

// recordWrite records own for rule, and returns an error if it conflicts with a policy of the other kind.
func (c *ConflictDetector) recordWrite(rule ratelimit.Rule, own plannedWrite) error {
	if rule.Audience.Kind != ratelimit.SingleUser {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := writeKey{rule.Endpoint.Canonical, rule.Audience.ID, rule.ID}
	other, exists := c.writes[key]
	c.writes[key] = own
	switch {
	case !exists, other.isUserPolicy == own.isUserPolicy, own.isDelete && other.isDelete:
		return nil
	case !own.isAdoption && !other.isAdoption:
		return &WriteConflictError{Rule: rule}
	case own.isDelete || other.isDelete:
		return &AdoptionConflictError{Rule: rule}
	}
	return nil
}
