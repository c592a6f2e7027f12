package ratelimit

import (
	"maps"
	"slices"
)

// AffectedUsers is the set of users whom a change can affect, computed from rules without reading role grants.
type AffectedUsers struct {
	// Unbounded is true if the set includes a role or all-users audience, and so cannot be enumerated.
	Unbounded bool
	users     map[Audience]Principal // keyed by [Audience.Key]
}

// IsEmpty reports whether the set contains no users.
func (s AffectedUsers) IsEmpty() bool { return !s.Unbounded && len(s.users) == 0 }

// Includes reports whether user may be in the set.
func (s AffectedUsers) Includes(user Principal) bool {
	byID := Audience{Kind: SingleUser, Principal: user}
	byName := Audience{Kind: SingleUser, Name: user.Name}
	_, hasID := s.users[byID.Key()]
	_, hasName := s.users[byName.Key()]
	return s.Unbounded || hasID || hasName
}

// Users returns the enumerated users in unspecified order. The result is incomplete if Unbounded is true.
func (s AffectedUsers) Users() []Principal { return slices.Collect(maps.Values(s.users)) }

// UserIDs returns the sorted sys_ids of the users. isComplete is false if the set is unbounded or a user has no sys_id.
func (s AffectedUsers) UserIDs() (ids []string, isComplete bool) {
	for user := range s.users {
		ids = append(ids, user.ID)
	}
	slices.Sort(ids)
	return ids, !s.Unbounded && !slices.Contains(ids, "")
}

// Merge adds the users in other to the set.
func (s *AffectedUsers) Merge(other AffectedUsers) {
	s.Unbounded = s.Unbounded || other.Unbounded
	for _, user := range other.users {
		s.Add(Audience{Kind: SingleUser, Principal: user})
	}
}

// Intersect returns the users who are in both s and other.
func (s AffectedUsers) Intersect(other AffectedUsers) AffectedUsers {
	both := AffectedUsers{Unbounded: s.Unbounded && other.Unbounded}
	for _, user := range slices.Concat(s.Users(), other.Users()) {
		if s.Includes(user) && other.Includes(user) {
			both.Add(Audience{Kind: SingleUser, Principal: user})
		}
	}
	return both
}

// Add adds the users in audience to the set.
func (s *AffectedUsers) Add(audience Audience) {
	if audience.Kind != SingleUser {
		s.Unbounded = true
		return
	}
	if s.users == nil {
		s.users = map[Audience]Principal{}
	}
	s.users[audience.Key()] = audience.Principal
}

// FindReduced returns the users whose effective limit is lower in after than in before for some set of roles.
func FindReduced(before, after Limits) AffectedUsers {
	var affected AffectedUsers
	_, maxBefore := before.computeSharedLimitRange()
	minAfter, _ := after.computeSharedLimitRange()

	// Compare each rule with the same audience's previous rule or, if it is new, with the highest limit that its users
	// could have had.
	for _, rule := range after.byAudience {
		oldLimit := maxBefore
		if oldRule := before.RuleFor(rule.Audience); oldRule != nil || rule.Audience.Kind == AllUsers {
			oldLimit = LimitOf(oldRule)
		}
		if rule.Limit < oldLimit {
			affected.Add(rule.Audience)
		}
	}
	// The users of a deleted rule fall back to a rule of lower precedence.
	for _, oldRule := range before.byAudience {
		fallbackLimit := minAfter
		if oldRule.Audience.Kind != SingleUser {
			fallbackLimit = LimitOf(after.RuleFor(Audience{Kind: AllUsers}))
		}
		if after.RuleFor(oldRule.Audience) == nil && fallbackLimit < oldRule.Limit {
			affected.Add(oldRule.Audience)
		}
	}
	return affected
}

// FindNewlyUnlimited returns the users who can have an effective rule in before and none in after.
func FindNewlyUnlimited(before, after Limits) AffectedUsers {
	var affected AffectedUsers
	if after.RuleFor(Audience{Kind: AllUsers}) != nil {
		return affected
	}
	for _, oldRule := range before.byAudience {
		if after.RuleFor(oldRule.Audience) == nil {
			affected.Add(oldRule.Audience)
		}
	}
	return affected
}
