package policy

import (
	"cmp"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Private is a policy's private state. Its JSON names are a stored format.
type Private struct {
	// Roles and Users bind each key to the principal that it last resolved to. With them an unchanged plan makes
	// no lookup, and a rule survives a rename.
	Roles []binding `json:"roles,omitempty"`
	Users []binding `json:"users,omitempty"`
	// PartialApply records, by endpoint, the failed applies since the last successful one.
	PartialApply map[string]partialEndpoint `json:"unfinished,omitempty"`
	// UnmanagedNames maps the sys_id of each user who matched unmanaged_users to the names that matched.
	UnmanagedNames map[string][]string `json:"unmanaged_names,omitempty"`
	// IsImported is set by an import, and cleared by the refresh of a later run or by an apply.
	IsImported bool `json:"imported,omitempty"`
}

// binding is a configuration key and the principal that it resolved to.
type binding struct {
	Key  string `json:"key"`
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

func (p *Private) getBindings(kind ratelimit.AudienceKind) *[]binding {
	if kind == ratelimit.UsersWithRole {
		return &p.Roles
	}
	return &p.Users
}

func (p *Private) addBinding(key string, audience ratelimit.Audience) {
	bindings := p.getBindings(audience.Kind)
	*bindings = append(*bindings, binding{Key: key, ID: audience.ID, Name: audience.Name})
}

// indexBindings returns a function that finds the principal bound to a key of kind, in any spelling.
func (p *Private) indexBindings(kind ratelimit.AudienceKind) func(key string) ratelimit.Principal {
	exact, normalized := map[string]ratelimit.Principal{}, map[string]ratelimit.Principal{}
	for _, b := range *p.getBindings(kind) {
		principal := ratelimit.Principal{ID: b.ID, Name: b.Name}
		exact[b.Key] = principal
		normalized[ratelimit.NormalizeName(b.ID)], normalized[ratelimit.NormalizeName(b.Name)] = principal, principal
	}
	// A key takes precedence over a name, because another principal may since have been renamed to it.
	for _, b := range *p.getBindings(kind) {
		normalized[ratelimit.NormalizeName(b.Key)] = exact[b.Key]
	}
	return func(key string) ratelimit.Principal {
		return cmp.Or(exact[key], normalized[ratelimit.NormalizeName(key)])
	}
}

// keepReassignedBindings restores from previous the binding of each key that now resolves to another principal.
// The rules were applied for the previous one, so only an apply may change the binding.
func (p *Private) keepReassignedBindings(previous Private) {
	for _, kind := range namedKinds {
		findPrevious, bindings := previous.indexBindings(kind), *p.getBindings(kind)
		for i, current := range bindings {
			if principal := findPrevious(current.Key); principal.ID != "" && principal.ID != current.ID {
				bindings[i].ID, bindings[i].Name = principal.ID, principal.Name
			}
		}
	}
}

// listUserIDs returns the sys_ids of the users for whom a user policy has written a rule, with duplicates.
func (p *Private) listUserIDs() []string {
	var ids []string
	for _, user := range p.Users {
		ids = append(ids, user.ID)
	}
	for _, entry := range p.PartialApply {
		for _, written := range entry.Written {
			ids = append(ids, written.ID)
		}
	}
	return ids
}
