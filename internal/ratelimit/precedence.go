package ratelimit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// User is a user and their roles, including inherited roles.
type User struct {
	Principal
	Roles []Principal
}

// PublicRole is the role of anonymous requests.
var PublicRole = Principal{Name: "public"}

// Guest is the user to whom the instance attributes anonymous requests. Its sys_id is identical on all observed
// instances.
var Guest = Principal{ID: "5136503cc611227c0183e96598c4f706", Name: "guest"}

// IsGuest reports whether p has the name or the sys_id of [Guest].
func (p Principal) IsGuest() bool { return p.ID == Guest.ID || p.MatchesReference(Guest.Name) }

// NewUser returns a User with the granted roles. It adds [PublicRole] if principal is [Guest].
func NewUser(principal Principal, granted []Principal) User {
	if principal.IsGuest() && !slices.ContainsFunc(granted, PublicRole.IsSame) {
		granted = append(slices.Clip(granted), PublicRole)
	}
	return User{Principal: principal, Roles: granted}
}

// HasAmbiguousPublicRole reports whether u is [Guest] and one of roles could be [PublicRole] because its name is
// unreadable.
func (u User) HasAmbiguousPublicRole(roles []Principal) bool {
	mayBePublic := func(role Principal) bool { return role.Name == "" && !slices.ContainsFunc(u.Roles, role.IsSame) }
	return u.IsGuest() && slices.Contains(u.Roles, PublicRole) && slices.ContainsFunc(roles, mayBePublic)
}

// Covers reports whether a includes user.
func (a Audience) Covers(user User) bool { return slices.ContainsFunc(user.audiences(), a.Equal) }

// audiences returns every audience that includes u.
func (u User) audiences() []Audience {
	audiences := append(
		make([]Audience, 0, 2+len(u.Roles)),
		Audience{Kind: AllUsers},
		Audience{SingleUser, u.Principal},
	)
	for _, role := range u.Roles {
		audiences = append(audiences, Audience{UsersWithRole, role})
	}
	return audiences
}

// Decision is the result of precedence for one user on one endpoint.
type Decision struct {
	EffectiveRule *Rule // nil when no rule applies
	Overridden    []Rule
}

// ResolvePrecedence returns user's effective rule on endpoint, and the other matching rules that it overrides.
func ResolvePrecedence(rules []Rule, endpoint Endpoint, user User) Decision {
	isOnOtherEndpoint := func(rule Rule) bool { return rule.Endpoint.Canonical != endpoint.Canonical }
	limits := NewLimits(slices.DeleteFunc(slices.Clone(rules), isOnOtherEndpoint))
	var matching []*Rule
	isListed := map[*Rule]bool{}
	for rule := range limits.findMatchingRules(user.audiences()) {
		if !isListed[rule] {
			matching, isListed[rule] = append(matching, rule), true
		}
	}
	slices.SortFunc(matching, ComparePrecedence)
	if len(matching) == 0 {
		return Decision{}
	}
	decision := Decision{EffectiveRule: matching[0]}
	for _, rule := range matching[1:] {
		decision.Overridden = append(decision.Overridden, *rule)
	}
	return decision
}

var kindsByPrecedence = []AudienceKind{SingleUser, UsersWithRole, AllUsers}

// ComparePrecedence returns a negative number if a takes precedence over b. The order is single-user, role, then
// all-users rules, each by ascending limit. Ties are broken by name, which is known at plan time.
func ComparePrecedence(a, b *Rule) int {
	if a.Audience.Kind != b.Audience.Kind {
		return slices.Index(kindsByPrecedence, a.Audience.Kind) - slices.Index(kindsByPrecedence, b.Audience.Kind)
	}
	if a.Limit != b.Limit {
		return cmp.Compare(a.Limit, b.Limit)
	}
	return CompareRules(*a, *b)
}

// ExplainPrecedence returns a human-readable reason for the result of [ResolvePrecedence].
func ExplainPrecedence(rules []Rule, endpoint Endpoint, user User) string {
	if effectiveRule := ResolvePrecedence(rules, endpoint, user).EffectiveRule; effectiveRule != nil {
		if effectiveRule.IsNonCanonical {
			return explainEffectiveRule(
				*effectiveRule,
			) + " Its endpoint is stored in a non-canonical form, so it may " +
				"match nothing."
		}
		return explainEffectiveRule(*effectiveRule)
	}
	reason := fmt.Sprintf("No active rule on %s applies to this user.", endpoint.Canonical)
	formatRelated := func(isRelated func(Endpoint, Endpoint) bool) string {
		var others []string
		for _, rule := range rules {
			if rule.Active && isRelated(rule.Endpoint, endpoint) && rule.Audience.Covers(user) {
				others = append(others, fmt.Sprintf("%q on %s", rule.Name, rule.Endpoint.Canonical))
			}
		}
		return strings.Join(others, ", ")
	}
	if others := formatRelated(Endpoint.IsOtherVersionOf); others != "" {
		reason += fmt.Sprintf(" Only another version of the route has one: %s. "+
			"ServiceNow does not document whether it covers this version too.", others)
	}
	if others := formatRelated(Endpoint.MatchesTemplate); others != "" {
		reason += fmt.Sprintf(" Rules specify routes with placeholders, so the intended route may be that of: "+
			"%s.", others)
	}
	return reason
}

func explainEffectiveRule(effectiveRule Rule) string {
	switch effectiveRule.Audience.Kind {
	case SingleUser:
		return fmt.Sprintf("%q is the user's own rule, which takes precedence over role and all-users "+
			"rules.", effectiveRule.Name)
	case UsersWithRole:
		return fmt.Sprintf("%q, for %s, is the lowest among the rules for the user's roles, "+
			"and the user has no rule of their own.", effectiveRule.Name, effectiveRule.Audience)
	}
	return fmt.Sprintf(
		"%q applies to all users, and no rule names this user or one of their roles.",
		effectiveRule.Name,
	)
}
