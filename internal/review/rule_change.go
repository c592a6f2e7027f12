package review

import "github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"

// RuleChange is the planned change of one rule resource. Before is nil for a create, and After is nil for a delete.
// Values that are unknown until apply are empty.
type RuleChange struct {
	Before, After *ratelimit.Rule
	// Applied is the rule as of the last apply, or nil if that is unknown. It differs from Before if the rule has
	// drifted.
	Applied *ratelimit.Rule
}

// rule returns After, or Before for a delete.
func (c RuleChange) rule() ratelimit.Rule {
	if c.After != nil {
		return *c.After
	}
	return *c.Before
}

// changesTarget reports whether the change creates the rule or changes its endpoint or audience.
func (c RuleChange) changesTarget() bool {
	return c.After != nil && (c.Before == nil || !c.Before.HasSameTarget(*c.After))
}

// startsEnforcing reports whether the rule becomes active on its planned endpoint and audience.
func (c RuleChange) startsEnforcing() bool {
	return c.After != nil && c.After.Active && (c.changesTarget() || !c.Before.Active)
}

// changesName reports whether the change creates or renames the rule.
func (c RuleChange) changesName() bool {
	return c.After != nil && (c.Before == nil || c.Before.Name != c.After.Name)
}

// affectsTraffic reports whether the change can alter any user's effective limit.
func (c RuleChange) affectsTraffic() bool {
	wasActive := c.Before != nil && c.Before.Active
	if c.After == nil || !c.After.Active {
		return wasActive
	}
	return c.startsEnforcing() || c.Before.Limit != c.After.Limit
}

// versions returns Before and After, omitting nil values.
func (c RuleChange) versions() []ratelimit.Rule {
	var rules []ratelimit.Rule
	for _, rule := range []*ratelimit.Rule{c.Before, c.After} {
		if rule != nil {
			rules = append(rules, *rule)
		}
	}
	return rules
}

// interactsWith reports whether other, a rule on the same endpoint, can apply to a user whom the change affects.
func (c RuleChange) interactsWith(other ratelimit.Rule) bool {
	canOverlap := func(version *ratelimit.Rule) bool {
		return version != nil &&
			(version.Audience.Kind != ratelimit.SingleUser || version.Audience.Equal(other.Audience))
	}
	return other.Audience.Kind != ratelimit.SingleUser || canOverlap(c.Before) || canOverlap(c.After)
}
