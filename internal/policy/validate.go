package policy

import (
	"context"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// CheckUnmanaged returns an error if c both sets a limit for a user and names them in Unmanaged.
func (c *Config) CheckUnmanaged(ctx context.Context) error {
	if len(c.Unmanaged) == 0 {
		return nil
	}
	return c.resolve(ctx, resolveOffline, Private{}).conflictErr
}

// CountRules returns the number of rules that c describes.
func (c *Config) CountRules(ctx context.Context) int {
	resolved, ruleCount := c.resolve(ctx, resolveOffline, Private{}), 0
	for _, endpoint := range c.Endpoints {
		ruleCount += len(resolved.LimitsOn(endpoint))
	}
	return ruleCount
}

// FindForeignEndpoint returns the first valid endpoint of override that is not one of c's.
func (c *Config) FindForeignEndpoint(override Limits) (endpoint ratelimit.Endpoint, found bool) {
	owner := reconcile.Policy{Endpoints: c.Endpoints}
	for _, endpoint := range override.Endpoints {
		if endpoint.IsValid() && !owner.HasEndpoint(endpoint) {
			return endpoint, true
		}
	}
	return ratelimit.Endpoint{}, false
}

// EffectiveLimits returns the limits that c declares, as in [State.EffectiveLimits]. It makes no request, so it does
// not merge a name and a sys_id of the same user or role.
func (c *Config) EffectiveLimits(ctx context.Context) map[string]int64 {
	return c.resolve(ctx, resolveOffline, Private{}).EffectiveLimits()
}

// mayHaveAliasedKeys reports whether an override could refer by sys_id to a user or role that another key names,
// or the reverse. Only a lookup shows whether the two keys merge.
func (c *Config) mayHaveAliasedKeys() bool {
	return len(c.Overrides) > 0 && slices.ContainsFunc(namedKinds, func(kind ratelimit.AudienceKind) bool {
		keys := c.listKeys(kind)
		return len(keys) > 1 &&
			slices.ContainsFunc(keys, func(key string) bool { return ratelimit.ParsePrincipal(key).ID != "" })
	})
}
