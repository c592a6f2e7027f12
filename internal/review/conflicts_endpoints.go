package review

import (
	"cmp"
	"context"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// UserResolver returns a user with both name and sys_id set, or unchanged if the lookup fails.
type UserResolver func(context.Context, ratelimit.Principal) ratelimit.Principal

// endpointClaims lists the resources that manage an endpoint before or after the plan.
type endpointClaims struct {
	policies []policyClaim
	rules    []ruleClaim
	// users holds the claims of user policies, by [ratelimit.Audience.Key].
	users map[ratelimit.Audience]userClaim
}

type policyClaim struct {
	reconcile.Ownership
	isReleased bool
}

type ruleClaim struct {
	rule       ratelimit.Rule
	isReleased bool
}

// claimsOn returns the claims on endpoint. The caller must hold c.mu.
func (c *ConflictDetector) claimsOn(endpoint ratelimit.Endpoint) *endpointClaims {
	if c.claims[endpoint.Canonical] == nil {
		c.claims[endpoint.Canonical] = &endpointClaims{users: map[ratelimit.Audience]userClaim{}}
	}
	return c.claims[endpoint.Canonical]
}

// RecordPolicy records a policy, changed or not. It returns an [*OwnershipError] if change conflicts with a recorded
// resource. The users in change may be unresolved.
func (c *ConflictDetector) RecordPolicy(ctx context.Context, change reconcile.PolicyChange) error {
	change.Applied.Endpoints = c.ExcludeAdopted(change.Applied)
	if change.IsUserPolicy() {
		return c.recordUserPolicy(ctx, change)
	}
	var conflict error
	for _, endpoint := range change.Endpoints() {
		claim := policyClaim{Ownership: change.OwnershipOf(endpoint), isReleased: !change.Planned.HasEndpoint(endpoint)}
		c.mu.Lock()
		claims := c.claimsOn(endpoint)
		others := *claims
		claims.policies = append(claims.policies, claim)
		c.mu.Unlock()

		for _, other := range others.policies {
			if conflict == nil && (!claim.isReleased || !other.isReleased) {
				conflict = &OwnershipError{
					Endpoint:   endpoint.Canonical,
					IsTransfer: claim.isReleased || other.isReleased,
				}
			}
		}
		for _, other := range others.rules {
			if conflict == nil {
				conflict = c.checkOwnership(ctx, claim, other)
			}
		}
	}
	return conflict
}

func (c *ConflictDetector) recordRuleEndpoints(ctx context.Context, change RuleChange) error {
	var conflict error
	for _, rule := range change.versions() {
		if !rule.Endpoint.IsValid() {
			continue
		}
		claim := ruleClaim{
			rule:       rule,
			isReleased: change.After == nil || change.After.Endpoint.Canonical != rule.Endpoint.Canonical,
		}
		c.mu.Lock()
		claims := c.claimsOn(rule.Endpoint)
		claims.rules = append(claims.rules, claim)
		policies := claims.policies
		conflict = cmp.Or(conflict, claims.checkRuleAgainstUserPolicies(claim))
		c.mu.Unlock()

		for _, policy := range policies {
			conflict = cmp.Or(conflict, c.checkOwnership(ctx, policy, claim))
		}
	}
	return conflict
}

// checkOwnership returns an [*OwnershipError] if policy manages the rule in claim, unless both release the endpoint.
func (c *ConflictDetector) checkOwnership(ctx context.Context, policy policyClaim, claim ruleClaim) error {
	if policy.isReleased && claim.isReleased {
		return nil
	}
	rule := claim.rule
	if policy.HasUnmanagedUsers() && rule.Audience.Kind == ratelimit.SingleUser {
		if rule.Audience.Label() == "" {
			return nil // the user is unknown until apply or was deleted; a later plan checks again
		}
		rule.Audience.Principal = c.resolveUser(ctx, rule.Audience.Principal)
	}
	if !policy.IsManaged(rule) {
		return nil
	}
	return &OwnershipError{
		Endpoint:   rule.Endpoint.Canonical,
		WithRule:   true,
		IsTransfer: policy.isReleased || claim.isReleased,
	}
}
