package ratelimit

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
)

// NormalizeName returns name trimmed and in lower case, for comparing names and sys_ids.
func NormalizeName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

var sysIDPattern = regexp.MustCompile(`^[0-9a-fA-F]{32}$`)

// IsSysID reports whether text consists of 32 hexadecimal digits.
func IsSysID(text string) bool { return len(text) == 32 && sysIDPattern.MatchString(text) }

// Principal is a user or a role. A field is empty if its value is unknown.
type Principal struct{ ID, Name string }

// ParsePrincipal returns a Principal with ID set if reference is a sys_id, and with Name set otherwise.
func ParsePrincipal(reference string) Principal {
	reference = strings.TrimSpace(reference)
	if IsSysID(reference) {
		return Principal{ID: strings.ToLower(reference)}
	}
	return Principal{Name: reference}
}

// Label returns p.Name, or p.ID if the name is unknown.
func (p Principal) Label() string { return cmp.Or(p.Name, p.ID) }

// MatchesReference reports whether reference equals p's name or sys_id after normalization.
func (p Principal) MatchesReference(reference string) bool {
	reference = NormalizeName(reference)
	return reference != "" && (NormalizeName(p.Name) == reference || NormalizeName(p.ID) == reference)
}

// IsSame reports whether p and other identify the same user or role. It compares sys_ids if both are known.
func (p Principal) IsSame(other Principal) bool {
	if p.ID != "" && other.ID != "" {
		return p.ID == other.ID
	}
	return p.MatchesReference(other.Label()) || other.MatchesReference(p.Label())
}

// ComparePrincipals orders principals by label, then by sys_id.
func ComparePrincipals(a, b Principal) int {
	return cmp.Or(strings.Compare(a.Label(), b.Label()), strings.Compare(a.ID, b.ID))
}

// DirectoryEntry is a user or role record on the instance.
type DirectoryEntry struct {
	Principal
	Inactive bool
	// Unverified is true if the account may not look up the sys_id, which is then assumed to be valid.
	Unverified bool
}

// LookupResult is the user or role that a name or sys_id resolves to, or the lookup error.
type LookupResult struct {
	DirectoryEntry
	Err error
}

// Reference is a configured name or sys_id, and the principal that it previously resolved to, if any.
type Reference struct {
	Text     string
	Previous Principal
}

// Identity is the current resolution of a [Reference].
type Identity struct {
	LookupResult
	// IsDeleted is true if the user or role was deleted or is in another domain. LookupResult then holds the previous
	// principal.
	IsDeleted bool
	// RenamedTo is the current name of the previous principal, if it has changed.
	RenamedTo string
}

var scriptPrefixPattern = regexp.MustCompile(`(?i)javascript\s*:`)

// maxLiteralNameBytes exceeds the byte length of the longest user_name in most writing systems.
const maxLiteralNameBytes = 120

// HasLiteralName reports whether p.Name can be written in a configuration without being interpreted as a sys_id, a
// pattern or query syntax.
func (p Principal) HasLiteralName() bool {
	isSpecial := func(r rune) bool {
		return !unicode.IsPrint(r) || r == '^' || r == '*' || r == unicode.ReplacementChar
	}
	return p.Name != "" && p.Name == strings.TrimSpace(p.Name) && len(p.Name) <= maxLiteralNameBytes &&
		!IsSysID(p.Name) && !strings.ContainsFunc(p.Name, isSpecial) && !scriptPrefixPattern.MatchString(p.Name)
}

// Labeler assigns principals unique labels that are valid in a configuration. The zero value is ready to use.
type Labeler struct {
	// idByName maps each normalized name to its sys_id, or to "" if the name is ambiguous.
	idByName map[string]string
}

// Add registers p, so that Label can detect an ambiguous name.
func (l *Labeler) Add(p Principal) {
	if l.idByName == nil {
		l.idByName = map[string]string{}
	}
	id, exists := l.idByName[NormalizeName(p.Name)]
	if exists && id != p.ID {
		p.ID = ""
	}
	l.idByName[NormalizeName(p.Name)] = p.ID
}

// Label returns p's name if it is literal and unambiguous, and otherwise p's sys_id.
func (l *Labeler) Label(p Principal) string {
	if id, isAdded := l.idByName[NormalizeName(p.Name)]; p.HasLiteralName() && (!isAdded || id == p.ID) {
		return p.Name
	}
	return cmp.Or(p.ID, p.Name)
}

// LabelOf returns p's name if it is literal, and otherwise p's sys_id.
func LabelOf(p Principal) string { return new(Labeler).Label(p) }
