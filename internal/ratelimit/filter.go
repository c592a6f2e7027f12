package ratelimit

import (
	"regexp"
)

// Filter selects rules. A zero-valued field matches every rule.
type Filter struct {
	Active   *bool
	Endpoint Endpoint
	API      string
	Table    string
	Kind     AudienceKind
	RoleID   string
	UserID   string
	Scope    string
	Name     *regexp.Regexp
}

// Matches reports whether rule matches every field of f.
func (f Filter) Matches(rule Rule) bool {
	matchesAudience := func(kind AudienceKind, id string) bool {
		return id == "" || rule.Audience.Key() == Audience{Kind: kind, ID: id}
	}
	return (f.Active == nil || *f.Active == rule.Active) &&
		(!f.Endpoint.IsValid() || f.Endpoint.Canonical == rule.Endpoint.Canonical) &&
		(f.Name == nil || f.Name.MatchString(rule.Name)) &&
		isEmptyOrEqual(f.API, rule.API) &&
		isEmptyOrEqual(f.Table, rule.Endpoint.TableName()) &&
		isEmptyOrEqual(string(f.Kind), string(rule.Audience.Kind)) &&
		isEmptyOrEqual(f.Scope, rule.Scope) &&
		matchesAudience(UsersWithRole, f.RoleID) &&
		matchesAudience(SingleUser, f.UserID)
}

func isEmptyOrEqual(expected, actual string) bool {
	return expected == "" || NormalizeName(expected) == NormalizeName(actual)
}
