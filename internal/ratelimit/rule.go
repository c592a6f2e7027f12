package ratelimit

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
)

// MaxLimit is the maximum value of the instance's 32-bit limit column.
const MaxLimit = math.MaxInt32

// DefaultColumnLength is the length to which the instance truncates sys_created_by, and may truncate a rule's name.
const DefaultColumnLength = 40

// AudienceKind is the type of an [Audience]. It is empty for a stored rule with an unrecognized type.
type AudienceKind string

// Values of AudienceKind.
const (
	AllUsers      AudienceKind = "all_users"
	UsersWithRole AudienceKind = "users_with_role"
	SingleUser    AudienceKind = "single_user"
)

// AudienceKinds lists the valid values of apply_to.
var AudienceKinds = []string{string(AllUsers), string(UsersWithRole), string(SingleUser)}

// Audience is the set of users that a rule applies to. Principal is empty if Kind is [AllUsers].
type Audience struct {
	Kind AudienceKind
	Principal
}

// Equal reports whether a and other have the same kind and principal.
func (a Audience) Equal(other Audience) bool {
	return a.Kind == other.Kind && (a.Principal == other.Principal || a.IsSame(other.Principal))
}

// Key returns a map key for a: its kind and sys_id, or its normalized name if the sys_id is unknown.
func (a Audience) Key() Audience {
	if a.ID != "" {
		return Audience{Kind: a.Kind, ID: a.ID}
	}
	return Audience{Kind: a.Kind, Name: NormalizeName(a.Name)}
}

func (a Audience) String() string {
	switch a.Kind {
	case AllUsers:
		return "all users"
	case UsersWithRole:
		return fmt.Sprintf("role %q", a.Label())
	case SingleUser:
		return fmt.Sprintf("user %q", a.Label())
	}
	return "nobody"
}

// Rule is a rate limit rule. ID is empty until the rule is created.
type Rule struct {
	ID       string
	Name     string
	Endpoint Endpoint
	API      string
	Limit    int64
	Active   bool
	Audience Audience
	Scope    string
	Audit    Audit
	// IsNonCanonical is true if the stored endpoint is not in canonical form, in which case the rule may match no
	// requests.
	IsNonCanonical bool
}

// Audit holds a stored rule's creation and update metadata. Unreadable fields are empty.
type Audit struct {
	CreatedBy, UpdatedBy string
	CreatedAt, UpdatedAt time.Time
}

func (r Rule) String() string {
	if r.ID == "" {
		return fmt.Sprintf("%q", r.Name)
	}
	return fmt.Sprintf("%q (sys_id %s)", r.Name, r.ID)
}

// ConflictsWith reports whether the instance would reject other because r exists. An endpoint can have only one
// all-users rule, active or not.
func (r Rule) ConflictsWith(other Rule) bool {
	return r.Audience.Kind == AllUsers && r.IsDuplicateOf(other)
}

// IsDuplicateOf reports whether r and other are distinct rules with the same endpoint and audience.
func (r Rule) IsDuplicateOf(other Rule) bool { return !r.IsSame(other) && r.HasSameTarget(other) }

// HasSameTarget reports whether r and other have the same endpoint and audience.
func (r Rule) HasSameTarget(other Rule) bool {
	return r.Endpoint.Canonical == other.Endpoint.Canonical && r.Audience.Equal(other.Audience)
}

// IsSame reports whether r and other have the same sys_id, or the same name if neither has a sys_id.
func (r Rule) IsSame(other Rule) bool {
	return r.ID == other.ID && (r.ID != "" || r.Name == other.Name)
}

// CompareRules orders rules by name, then by sys_id.
func CompareRules(a, b Rule) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.ID, b.ID))
}

// IsEquivalent reports whether r and other have the same endpoint, audience, limit and active flag.
func (r Rule) IsEquivalent(other Rule) bool {
	return r.HasSameTarget(other) && r.Limit == other.Limit && r.Active == other.Active
}

// RulesByID returns rules keyed by sys_id.
func RulesByID(rules []Rule) map[string]Rule {
	byID := make(map[string]Rule, len(rules))
	for _, rule := range rules {
		byID[rule.ID] = rule
	}
	return byID
}

// MatchesStored reports whether stored is equivalent to r and has the same name, ignoring truncation by the instance.
func (r Rule) MatchesStored(stored Rule) bool {
	truncate := func(name string) string { return fmt.Sprintf("%.*s", DefaultColumnLength, name) }
	return r.IsEquivalent(stored) && truncate(r.Name) == truncate(stored.Name)
}
