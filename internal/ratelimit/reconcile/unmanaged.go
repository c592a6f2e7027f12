package reconcile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// ParseUnmanagedEntry returns the normalized form of one entry of unmanaged_users: a name, a sys_id, or a name
// prefix followed by "*".
func ParseUnmanagedEntry(text string) (string, error) {
	entry := ratelimit.NormalizeName(text)
	switch {
	case entry == "":
		return "", errors.New("an entry cannot be empty")
	case strings.Contains(strings.TrimSuffix(entry, "*"), "*"):
		return "", fmt.Errorf("%q is invalid: * is allowed only as the last character", text)
	}
	return entry, nil
}

// UnmanagedUsers is the set of users whose single-user rules a policy does not own. The zero value is empty.
type UnmanagedUsers struct {
	entries map[string]bool
	// hasNameEntry is true if some entry is not a sys_id.
	hasNameEntry bool
	// formerNames maps a user's sys_id to the names under which they matched an entry.
	formerNames map[string][]string
}

// NewUnmanagedUsers indexes entries from [ParseUnmanagedEntry]. A user also matches by their names in formerNames,
// which is keyed by sys_id, so that a rename has no effect for as long as the entry remains.
func NewUnmanagedUsers(entries []string, formerNames map[string][]string) UnmanagedUsers {
	users := UnmanagedUsers{entries: make(map[string]bool, len(entries)), formerNames: formerNames}
	for _, entry := range entries {
		users.entries[entry] = true
		users.hasNameEntry = users.hasNameEntry || !ratelimit.IsSysID(entry)
	}
	return users
}

// IsEmpty reports whether u has no entry.
func (u UnmanagedUsers) IsEmpty() bool { return len(u.entries) == 0 }

// MatchesExactly reports whether an entry is user's full name or sys_id.
func (u UnmanagedUsers) MatchesExactly(user ratelimit.Principal) bool {
	name := ratelimit.NormalizeName(user.Name)
	return u.entries[ratelimit.NormalizeName(user.ID)] || (u.entries[name] && !strings.HasSuffix(name, "*"))
}

// Matches reports whether an entry matches user's sys_id, name or former name.
func (u UnmanagedUsers) Matches(user ratelimit.Principal) bool { return len(u.findEntries(user)) > 0 }

// MatchesName reports whether an entry matches name, exactly or as a prefix.
func (u UnmanagedUsers) MatchesName(name string) bool {
	return name != "" && u.Matches(ratelimit.Principal{Name: name})
}

// findEntries returns the entries that match user. Its cost does not depend on the number of entries.
func (u UnmanagedUsers) findEntries(user ratelimit.Principal) []string {
	if u.IsEmpty() {
		return nil
	}
	var found []string
	addIfPresent := func(entry string) {
		if u.entries[entry] {
			found = append(found, entry)
		}
	}
	addIfPresent(ratelimit.NormalizeName(user.ID))
	for _, name := range append([]string{user.Name}, u.formerNames[user.ID]...) {
		name = ratelimit.NormalizeName(name)
		addIfPresent(name)
		for length := range len(name) + 1 {
			addIfPresent(name[:length] + "*")
		}
	}
	return found
}

// IsUnverifiable reports whether an entry could match user, whose name is empty or unreadable.
func (u UnmanagedUsers) IsUnverifiable(user ratelimit.Principal) bool {
	couldMatch := u.hasNameEntry || (!u.IsEmpty() && user.ID == "")
	return couldMatch && ratelimit.NormalizeName(user.Name) == "" && !u.Matches(user)
}

// mayMatch reports whether user matches or is unverifiable. In both cases their rules must not be written.
func (u UnmanagedUsers) mayMatch(user ratelimit.Principal) bool {
	return u.Matches(user) || u.IsUnverifiable(user)
}

// mayMatchAddedEntry reports whether user may match an entry of u that previous does not have.
func (u UnmanagedUsers) mayMatchAddedEntry(user ratelimit.Principal, previous UnmanagedUsers) bool {
	candidates := u.findEntries(user)
	if u.IsUnverifiable(user) {
		candidates = slices.DeleteFunc(slices.Collect(maps.Keys(u.entries)), ratelimit.IsSysID)
	}
	return slices.ContainsFunc(candidates, func(entry string) bool { return !previous.entries[entry] })
}
