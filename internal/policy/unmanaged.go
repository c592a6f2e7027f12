package policy

import (
	"context"
	"slices"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

const (
	// maxPrefixScans is the number of new prefix entries whose users one apply lists.
	maxPrefixScans = 10
	// maxUsersPerPrefix is the number of matching users above which a prefix entry's users are not stored.
	maxUsersPerPrefix = 1000
)

// collectUnmanagedNames returns the value of [Private.UnmanagedNames] for unmanaged: the entries of previous that
// still match, and the matching users among others and the audiences of actual.
func collectUnmanagedNames(
	unmanaged reconcile.UnmanagedUsers,
	previous map[string][]string,
	actual reconcile.RulesByEndpoint,
	others ...ratelimit.Principal,
) map[string][]string {
	if unmanaged.IsEmpty() {
		return nil
	}
	names := map[string][]string{}
	addIfMatching := func(user ratelimit.Principal) {
		if !slices.Contains(names[user.ID], user.Name) && unmanaged.MatchesName(user.Name) {
			names[user.ID] = append(names[user.ID], user.Name)
		}
	}
	for id, formerNames := range previous {
		for _, name := range formerNames {
			addIfMatching(ratelimit.Principal{ID: id, Name: name})
		}
	}
	for _, user := range others {
		addIfMatching(user)
	}
	for _, rules := range actual {
		for _, rule := range rules {
			if rule.Audience.Kind == ratelimit.SingleUser {
				addIfMatching(rule.Audience.Principal)
			}
		}
	}
	return names
}

// findNewlyUnmanagedUsers returns the users that match the entries which change adds to unmanaged_users, so that
// they stay unmanaged if they are renamed before a refresh has seen a rule for them. A failed lookup is ignored.
func (m *Manager) findNewlyUnmanagedUsers(ctx context.Context, change Change) []ratelimit.Principal {
	ctx = throttle.WithFailFast(ctx)
	wasApplied := map[string]bool{}
	for _, entry := range change.prior().Unmanaged {
		wasApplied[entry] = true
	}
	var names, prefixes []string
	for _, entry := range change.Config.Unmanaged {
		switch prefix, isPrefix := strings.CutSuffix(entry, "*"); {
		case wasApplied[entry], prefix == "", ratelimit.IsSysID(entry):
		case isPrefix:
			prefixes = append(prefixes, prefix)
		default:
			names = append(names, entry)
		}
	}

	var users []ratelimit.Principal
	for _, result := range m.Directory.Find(ctx, ratelimit.SingleUser, names...) {
		users = append(users, result.Principal)
	}
	for _, prefix := range prefixes[:min(len(prefixes), maxPrefixScans)] {
		matching, _ := m.Directory.ListUsersByPrefix(ctx, prefix, maxUsersPerPrefix)
		users = append(users, matching...)
	}
	return users
}
