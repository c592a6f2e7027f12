package policy

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// partialEndpoint is the effect of failed applies on one endpoint. Its JSON names are a stored format.
type partialEndpoint struct {
	Written []writtenRule `json:"written,omitempty"`
	// Deleted is the audiences whose applied rule was deleted.
	Deleted []storedAudience `json:"deleted,omitempty"`
	// IsAdded means that a failed apply added the endpoint, and Unmanaged is that apply's unmanaged_users.
	IsAdded   bool     `json:"added,omitempty"`
	Unmanaged []string `json:"unmanaged,omitempty"`
}

type storedAudience struct {
	Kind ratelimit.AudienceKind `json:"kind"`
	ID   string                 `json:"id,omitempty"`
}

func newStoredAudience(audience ratelimit.Audience) storedAudience {
	return storedAudience{Kind: audience.Kind, ID: audience.ID}
}

func (a storedAudience) toAudience() ratelimit.Audience {
	return ratelimit.Audience{Kind: a.Kind, ID: a.ID}
}

// writtenRule is a create or update that was committed, or may have been.
type writtenRule struct {
	storedAudience
	Limit int64  `json:"limit"`
	Name  string `json:"name"`
	// Account is sys_updated_by in the response. It is nil if there was no response.
	Account *string `json:"account,omitempty"`
}

// toRule returns w as a rule on endpoint. account is used if w has none. It returns false if neither is known.
func (w writtenRule) toRule(endpoint, account string) (ratelimit.Rule, bool) {
	rule := ratelimit.Rule{
		Name: w.Name, Endpoint: ratelimit.Endpoint{Canonical: endpoint}, Limit: w.Limit, Active: true,
		Audience: w.toAudience(), Audit: ratelimit.Audit{UpdatedBy: *cmp.Or(w.Account, &account)},
	}
	return rule, w.Account != nil || account != ""
}

// decodePartialApply returns p.PartialApply by endpoint. A write without a response is attributed to account, and
// is omitted if that is empty.
func (p *Private) decodePartialApply(account string) map[string]reconcile.PartialApply {
	byEndpoint := map[string]reconcile.PartialApply{}
	for endpoint, entry := range p.PartialApply {
		partial := reconcile.PartialApply{
			Written:   map[ratelimit.Audience][]ratelimit.Rule{},
			Deleted:   map[ratelimit.Audience]bool{},
			IsAdded:   entry.IsAdded || len(entry.Unmanaged) > 0, // earlier releases stored only the latter
			Unmanaged: reconcile.NewUnmanagedUsers(entry.Unmanaged, p.UnmanagedNames),
		}
		for _, written := range entry.Written {
			if rule, ok := written.toRule(endpoint, account); ok {
				partial.Written[rule.Audience] = append(partial.Written[rule.Audience], rule)
			}
		}
		for _, deleted := range entry.Deleted {
			partial.Deleted[deleted.toAudience()] = true
		}
		byEndpoint[endpoint] = partial
	}
	return byEndpoint
}

// loadPartialApply is [Private.decodePartialApply] for the authenticated account. It looks that account up only if
// some write had no response.
func (m *Manager) loadPartialApply(ctx context.Context, private Private) (map[string]reconcile.PartialApply, error) {
	for _, entry := range private.PartialApply {
		if slices.ContainsFunc(entry.Written, func(written writtenRule) bool { return written.Account == nil }) {
			account, err := m.Store.GetAccountName(ctx)
			return private.decodePartialApply(account), err
		}
	}
	return private.decodePartialApply(""), nil
}

// prunePartialApply returns p.PartialApply without the writes that no rule in actual matches, so that a later rule
// cannot be mistaken for one.
func (p *Private) prunePartialApply(actual reconcile.RulesByEndpoint) map[string]partialEndpoint {
	pruned := map[string]partialEndpoint{}
	for endpoint, entry := range p.PartialApply {
		byAudience := map[storedAudience][]ratelimit.Rule{}
		for _, rule := range actual[endpoint] {
			byAudience[newStoredAudience(rule.Audience)] = append(byAudience[newStoredAudience(rule.Audience)], rule)
		}
		entry.Written = slices.DeleteFunc(slices.Clone(entry.Written), func(written writtenRule) bool {
			rule, _ := written.toRule(endpoint, "")
			return !slices.ContainsFunc(byAudience[written.storedAudience], rule.MatchesStored)
		})
		if entry.IsAdded || len(entry.Written)+len(entry.Deleted)+len(entry.Unmanaged) > 0 {
			pruned[endpoint] = entry
		}
	}
	return pruned
}

// newPartialState returns the state after a failed apply. It keeps the applied limits, so the next plan shows the
// writes as drift. It gains the new endpoints that may now have rules, which would otherwise have no owner.
func newPartialState(change Change, resolved reconcile.PolicyChange, summary writeSummary) *State {
	state := *change.State
	state.Private.PartialApply = maps.Collect(maps.All(state.Private.PartialApply))
	var added []ratelimit.Endpoint
	for _, endpoint := range resolved.Endpoints() {
		effect, entry := summary.effects[endpoint.Canonical], state.Private.PartialApply[endpoint.Canonical]
		if len(effect.Written)+len(effect.Deleted) == 0 {
			continue
		}
		if !resolved.Applied.HasEndpoint(endpoint) {
			if !summary.startedEndpoints[endpoint.Canonical] {
				continue
			}
			added, entry.IsAdded, entry.Unmanaged = append(added, endpoint), true, change.Config.Unmanaged
		}
		entry.Written = slices.Concat(entry.Written, effect.Written)
		entry.Deleted = slices.Concat(entry.Deleted, effect.Deleted)
		state.Private.PartialApply[endpoint.Canonical] = entry
	}
	state.Endpoints = reconcile.SortEndpoints(slices.Concat(state.Endpoints, added))
	return &state
}
