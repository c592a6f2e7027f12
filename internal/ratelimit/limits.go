package ratelimit

import (
	"cmp"
	"iter"
	"maps"
)

// Unlimited is the effective limit of a user to whom no rule applies. It equals [MaxLimit], which is unreachable in
// practice.
const Unlimited = MaxLimit

// Limits indexes the active rules of one endpoint, to resolve the effective rules of many users.
type Limits struct {
	// byAudience maps each [Audience.Key] to that audience's rule of highest precedence.
	byAudience map[Audience]*Rule
	// byReference indexes every rule by both sys_id and name, because a caller may know only one of them.
	byReference map[referenceKey][]*Rule
}

// referenceKey is the normalized name or sys_id of an audience.
type referenceKey struct {
	kind      AudienceKind
	reference string
}

func (a Audience) listReferenceKeys() [2]referenceKey {
	return [2]referenceKey{{a.Kind, NormalizeName(cmp.Or(a.ID, a.Name))}, {a.Kind, NormalizeName(a.Label())}}
}

// NewLimits indexes rules, which must all have the same endpoint. The result points into rules.
func NewLimits(rules []Rule) Limits {
	limits := Limits{
		byAudience:  make(map[Audience]*Rule, len(rules)),
		byReference: make(map[referenceKey][]*Rule, len(rules)),
	}
	for i := range rules {
		rule := &rules[i]
		if !rule.Active || !rule.Audience.isNonEmpty() {
			continue
		}
		key := rule.Audience.Key()
		if other := limits.byAudience[key]; other == nil || ComparePrecedence(rule, other) < 0 {
			limits.byAudience[key] = rule
		}
		for _, key := range rule.Audience.listReferenceKeys() {
			limits.byReference[key] = append(limits.byReference[key], rule)
		}
	}
	return limits
}

func (a Audience) isNonEmpty() bool {
	return a.Kind == AllUsers || (a.Kind != "" && a.Label() != "")
}

// findMatchingRules yields the rules for any of audiences, in unspecified order and possibly more than once.
func (l Limits) findMatchingRules(audiences []Audience) iter.Seq[*Rule] {
	return func(yield func(*Rule) bool) {
		for _, audience := range audiences {
			for _, key := range audience.listReferenceKeys() {
				for _, rule := range l.byReference[key] {
					if rule.Audience.Equal(audience) && !yield(rule) {
						return
					}
				}
			}
		}
	}
}

// RuleFor returns the rule of highest precedence for any of audiences, or nil if there is none.
func (l Limits) RuleFor(audiences ...Audience) *Rule {
	var highest *Rule
	for rule := range l.findMatchingRules(audiences) {
		if highest == nil || ComparePrecedence(rule, highest) < 0 {
			highest = rule
		}
	}
	return highest
}

// Winners yields the rule with the highest precedence for each audience, in no order.
func (l Limits) Winners() iter.Seq[*Rule] { return maps.Values(l.byAudience) }

// Has reports whether l contains a rule for audience.
func (l Limits) Has(audience Audience) bool { return l.RuleFor(audience) != nil }

// EffectiveRule returns the rule that determines user's effective limit, or nil if no rule applies.
func (l Limits) EffectiveRule(user User) *Rule { return l.RuleFor(user.audiences()...) }

// LimitOf returns rule.Limit, or [Unlimited] if rule is nil.
func LimitOf(rule *Rule) int64 {
	if rule == nil {
		return Unlimited
	}
	return rule.Limit
}

// Roles returns the roles that have a rule, in unspecified order.
func (l Limits) Roles() []Principal {
	var roles []Principal
	for _, rule := range l.byAudience {
		if rule.Audience.Kind == UsersWithRole {
			roles = append(roles, rule.Audience.Principal)
		}
	}
	return roles
}

// MinLimit returns the lowest effective limit that any user can have.
func (l Limits) MinLimit() int64 {
	minLimit := int64(Unlimited)
	for _, rule := range l.byAudience {
		minLimit = min(minLimit, rule.Limit)
	}
	return minLimit
}

// MinSharedLimit returns the lowest effective limit that a user without a single-user rule can have.
func (l Limits) MinSharedLimit() int64 {
	minLimit, _ := l.computeSharedLimitRange()
	return minLimit
}

// computeSharedLimitRange returns the lowest and highest effective limit that a user without a single-user rule can
// have.
func (l Limits) computeSharedLimitRange() (minLimit, maxLimit int64) {
	minLimit = LimitOf(l.RuleFor(Audience{Kind: AllUsers}))
	maxLimit = minLimit
	for _, rule := range l.byAudience {
		if rule.Audience.Kind == UsersWithRole {
			minLimit, maxLimit = min(minLimit, rule.Limit), max(maxLimit, rule.Limit)
		}
	}
	return minLimit, maxLimit
}

// MayBeUnenforced reports whether the instance may ignore r although it is active: its stored endpoint is non-canonical
// or its limit is 0.
func (r Rule) MayBeUnenforced() bool { return r.IsNonCanonical || r.Limit == 0 }

// InterpretLeniently returns rules without those whose endpoint is non-canonical, and with each limit of 0 replaced by
// [Unlimited].
func InterpretLeniently(rules []Rule) []Rule {
	var lenient []Rule
	for _, rule := range rules {
		if rule.Limit == 0 {
			rule.Limit = Unlimited
		}
		if !rule.IsNonCanonical {
			lenient = append(lenient, rule)
		}
	}
	return lenient
}
