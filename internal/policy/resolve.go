package policy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
)

// configKey is a key of roles or users.
type configKey struct {
	kind ratelimit.AudienceKind
	key  string
}

// resolvedConfig is a [Config] whose keys have been resolved to users and roles.
type resolvedConfig struct {
	// Policy has only the limits whose user or role was found.
	reconcile.Policy
	// lookups has one entry for each distinct key, in order.
	lookups []review.ResolvedAudience
	// private holds the binding of each key that was found.
	private Private

	audiences map[configKey]ratelimit.Audience
	// previousAudiences is as in [reconcile.PolicyChange].
	previousAudiences map[ratelimit.Audience]ratelimit.Audience
	// conflictErr reports the first user or role that the configuration names in two contradictory ways.
	conflictErr error
}

// resolveFunc returns the identity of each reference.
type resolveFunc func(context.Context, ratelimit.AudienceKind, ...ratelimit.Reference) []ratelimit.Identity

// resolveOffline is a [resolveFunc] that returns each reference's previous binding, and makes no request.
func resolveOffline(
	_ context.Context, _ ratelimit.AudienceKind, references ...ratelimit.Reference,
) []ratelimit.Identity {
	identities := make([]ratelimit.Identity, len(references))
	for i, reference := range references {
		identities[i].Principal = cmp.Or(reference.Previous, ratelimit.ParsePrincipal(reference.Text))
	}
	return identities
}

// resolveAppliedKeys is the [resolveFunc] for an applied configuration. A key that has come to mean the principal of
// another key keeps its previous binding, because each of the two still has its own applied limit.
func (m *Manager) resolveAppliedKeys(
	ctx context.Context, kind ratelimit.AudienceKind, references ...ratelimit.Reference,
) []ratelimit.Identity {
	isBound := make(map[string]bool, len(references))
	for _, reference := range references {
		isBound[reference.Previous.ID] = reference.Previous.ID != ""
	}
	identities := m.Store.ResolveReferences(ctx, kind, references...)
	for i, identity := range identities {
		if previous := references[i].Previous; previous.ID != "" && previous.ID != identity.ID && isBound[identity.ID] {
			identities[i].DirectoryEntry = ratelimit.DirectoryEntry{Principal: previous}
		}
	}
	return identities
}

// resolve resolves the keys of c with resolve, given their previous bindings in private.
func (c *Config) resolve(ctx context.Context, resolve resolveFunc, private Private) resolvedConfig {
	resolved := resolvedConfig{
		Endpoints: c.Endpoints,
		Unmanaged: reconcile.NewUnmanagedUsers(c.Unmanaged, private.UnmanagedNames),
		API:       strings.TrimSpace(c.API),
		audiences: map[configKey]ratelimit.Audience{},

		previousAudiences: map[ratelimit.Audience]ratelimit.Audience{},
	}

	keys, lookups := make([][]string, len(namedKinds)), make([][]review.ResolvedAudience, len(namedKinds))
	var group sync.WaitGroup
	for i, kind := range namedKinds {
		keys[i] = c.listKeys(kind)
		group.Go(func() { lookups[i] = resolveKeys(ctx, resolve, kind, keys[i], private) })
	}
	group.Wait()
	for i := range namedKinds {
		for n, key := range keys[i] {
			resolved.addLookup(key, lookups[i][n])
		}
	}

	if c.User != nil {
		unresolved := ratelimit.Audience{Kind: ratelimit.SingleUser, Principal: ratelimit.ParsePrincipal(*c.User)}
		resolved.User = cmp.Or(resolved.audiences[configKey{ratelimit.SingleUser, *c.User}], unresolved)
	}
	resolved.Policy = resolved.buildPolicy(c)
	return resolved
}

// buildPolicy returns r.Policy with the limits of config whose keys are in r.audiences.
func (r *resolvedConfig) buildPolicy(config *Config) reconcile.Policy {
	policy := r.Policy
	policy.Limits = r.resolveLimits(config.Limits)
	overrides := make([]reconcile.Override, len(config.Overrides))
	for i, override := range config.Overrides {
		overrides[i] = reconcile.Override{Endpoints: override.Endpoints, Limits: r.resolveLimits(override)}
	}
	policy.Overrides = reconcile.NewOverrides(overrides...)
	return policy
}

// includeNotFound returns the policy of config with the limits whose key was not found, as the apply will write
// them if it first creates those users and roles.
func (r *resolvedConfig) includeNotFound(config *Config) reconcile.Policy {
	if r.checkAllFound() == nil {
		return r.Policy
	}
	extended := resolvedConfig{Policy: r.Policy, audiences: map[configKey]ratelimit.Audience{}}
	for _, kind := range namedKinds {
		for _, key := range config.listKeys(kind) {
			unresolved := ratelimit.Audience{Kind: kind, Principal: ratelimit.ParsePrincipal(key)}
			extended.audiences[configKey{kind, key}] = cmp.Or(r.audiences[configKey{kind, key}], unresolved)
		}
	}
	return extended.buildPolicy(config)
}

// listKeys returns the distinct keys for kind in c and its overrides, sorted.
func (c *Config) listKeys(kind ratelimit.AudienceKind) []string {
	keys := slices.Collect(maps.Keys(c.byKey(kind)))
	if c.User != nil && kind == ratelimit.SingleUser {
		keys = append(keys, *c.User)
	}
	for _, override := range c.Overrides {
		keys = slices.AppendSeq(keys, maps.Keys(override.byKey(kind)))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func resolveKeys(
	ctx context.Context, resolve resolveFunc, kind ratelimit.AudienceKind, keys []string, private Private,
) []review.ResolvedAudience {
	findBinding := private.indexBindings(kind)
	references := make([]ratelimit.Reference, len(keys))
	for i, key := range keys {
		references[i] = ratelimit.Reference{Text: key, Previous: findBinding(key)}
	}
	lookups := make([]review.ResolvedAudience, len(keys))
	for i, identity := range resolve(ctx, kind, references...) {
		configured := ratelimit.Audience{Kind: kind, Principal: ratelimit.ParsePrincipal(keys[i])}
		configured.ID = cmp.Or(references[i].Previous.ID, configured.ID)
		lookups[i] = review.ResolvedAudience{Configured: configured, Identity: identity}
	}
	return lookups
}

func (r *resolvedConfig) addLookup(key string, lookup review.ResolvedAudience) {
	r.lookups = append(r.lookups, lookup)
	if lookup.Err != nil {
		return
	}
	audience := ratelimit.Audience{Kind: lookup.Configured.Kind, Principal: lookup.Principal}
	if audience.ID == lookup.Configured.ID {
		audience.Name = cmp.Or(lookup.RenamedTo, audience.Name)
	} else if lookup.Configured.ID != "" {
		previous := ratelimit.Audience{Kind: audience.Kind, ID: lookup.Configured.ID, Name: lookup.RenamedTo}
		r.previousAudiences[audience.Key()] = previous
	}
	r.audiences[configKey{audience.Kind, key}] = audience
	r.private.addBinding(key, audience)
	if audience.Kind == ratelimit.SingleUser && r.Unmanaged.MatchesExactly(audience.Principal) && r.conflictErr == nil {
		r.conflictErr = fmt.Errorf(
			"the %s has a limit in the policy and is also listed in unmanaged_users; remove one of the two", audience)
	}
}

// resolveLimits returns the entries of configured whose key was found.
func (r *resolvedConfig) resolveLimits(configured Limits) []reconcile.Limit {
	var limits []reconcile.Limit
	if configured.AllUsers != nil {
		allUsers := ratelimit.Audience{Kind: ratelimit.AllUsers}
		limits = append(limits, reconcile.Limit{Audience: allUsers, Requests: *configured.AllUsers})
	}
	keyByAudience := map[ratelimit.Audience]string{}
	for _, kind := range namedKinds {
		requests := configured.byKey(kind)
		for _, key := range slices.Sorted(maps.Keys(requests)) {
			audience, isFound := r.audiences[configKey{kind, key}]
			if !isFound {
				continue
			}
			if other, exists := keyByAudience[audience.Key()]; exists && r.conflictErr == nil {
				r.conflictErr = fmt.Errorf(
					"the keys %q and %q both resolve to %s; remove one of them",
					other,
					key,
					audience,
				)
			}
			keyByAudience[audience.Key()] = key
			limits = append(limits, reconcile.Limit{Audience: audience, Requests: requests[key], Key: key})
		}
	}
	return limits
}

// checkLookups returns the error of the first lookup that failed, as opposed to finding no match or several.
func (r *resolvedConfig) checkLookups() error {
	for _, lookup := range r.lookups {
		if lookup.Err != nil && !ratelimit.IsNotFound(lookup.Err) && !errs.Is[*ratelimit.AmbiguousError](lookup.Err) {
			return lookup.Err
		}
	}
	return nil
}

// checkUnambiguous returns an error if a lookup failed, a key has several matches, or two keys conflict.
func (r *resolvedConfig) checkUnambiguous() error {
	for _, lookup := range r.lookups {
		if lookup.Err != nil && !ratelimit.IsNotFound(lookup.Err) {
			return lookup.Err
		}
	}
	return r.conflictErr
}

// checkAllFound returns an error that names the first key that was not found, and counts the others.
func (r *resolvedConfig) checkAllFound() error {
	var notFound []error
	for _, lookup := range r.lookups {
		if ratelimit.IsNotFound(lookup.Err) {
			notFound = append(notFound, lookup.Err)
		}
	}
	switch len(notFound) {
	case 0:
		return nil
	case 1:
		return notFound[0]
	}
	return fmt.Errorf("%w; %d more of the policy's users and roles were not found", notFound[0], len(notFound)-1)
}
