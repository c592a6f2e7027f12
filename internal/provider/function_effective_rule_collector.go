package provider

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

var errInvalidRuleObject = errors.New("each rule must be an object with endpoint, requests_per_hour and apply_to")

// ruleCollector collects the rules on endpoint from the arbitrarily nested rules argument of effective_rule.
type ruleCollector struct {
	endpoint ratelimit.Endpoint
	user     ratelimit.User

	allObjects      []ruleObject // on any endpoint
	rules           []ratelimit.Rule
	ruleValues      []attr.Value // the source value of each element of rules
	isResultUnknown bool         // an unknown value could change the effective rule
	comparisonErr   error        // set if a rule's sys_id cannot be compared with the arguments' names
}

// parseArgument fills c from argument. It returns an error if argument contains an invalid rule.
func (c *ruleCollector) parseArgument(argument attr.Value) error {
	if err := c.collectObjects(argument); err != nil {
		return err
	}
	restoreMockedDefaults(c.allObjects)
	for _, object := range c.allObjects {
		if err := c.addRule(object); err != nil {
			return err
		}
	}
	return nil
}

// collectObjects recursively appends the rule objects in value to c.allObjects.
func (c *ruleCollector) collectObjects(value attr.Value) error {
	if value.IsNull() {
		return nil
	}
	if value.IsUnknown() {
		c.isResultUnknown = true
		return nil
	}
	var elements []attr.Value
	switch v := value.(type) {
	case types.Dynamic:
		return c.collectObjects(v.UnderlyingValue())
	case interface{ Elements() []attr.Value }:
		elements = v.Elements()
	case types.Map:
		elements = sortValuesByKey(v.Elements())
	case types.Object:
		attributes := v.Attributes()
		if attributes["requests_per_hour"] != nil || attributes["apply_to"] != nil {
			object, err := newRuleObject(v, attributes)
			c.allObjects = append(c.allObjects, object)
			return err
		}
		elements = sortValuesByKey(attributes)
	default:
		return errInvalidRuleObject
	}
	for _, element := range elements {
		if err := c.collectObjects(element); err != nil {
			return err
		}
	}
	return nil
}

// sortValuesByKey returns the values of byKey in key order.
func sortValuesByKey(byKey map[string]attr.Value) []attr.Value {
	var values []attr.Value
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		values = append(values, byKey[key])
	}
	return values
}

// addRule appends object to c.rules if its endpoint is c.endpoint or unknown. It returns an error for an invalid
// literal.
func (c *ruleCollector) addRule(object ruleObject) error {
	rule := object.toRule()
	// Validate only literals: an instance can store invalid rules, but a typo must not be treated as no match.
	if object.isLiteral {
		if err := object.validate(); err != nil {
			return fmt.Errorf("rule %s: %w", rule, err)
		}
	}
	if !object.Endpoint.IsUnknown() && rule.Endpoint.Canonical != c.endpoint.Canonical {
		return nil
	}
	c.isResultUnknown = c.isResultUnknown || !object.hasKnownPrecedenceInputs() ||
		c.hasPendingID(&object.ruleModel, rule)
	// A data source returns a sys_id as the user or role only if no usable name exists.
	if !object.isFromDataSource && c.requiresID(rule) {
		c.comparisonErr = fmt.Errorf("rule %s is for %s, and a sys_id cannot be compared with a name without a "+
			"lookup; use the name in the rule, or pass sys_ids as arguments", rule, rule.Audience)
	}
	rule.ID = fmt.Sprintf("%09d", len(c.rules)) // breaks ties identically in plan and apply
	c.rules, c.ruleValues = append(c.rules, rule), append(c.ruleValues, object.value)
	return nil
}

// hasPendingID reports whether the audience of rule has an unknown sys_id that could equal one in the arguments.
func (c *ruleCollector) hasPendingID(model *ruleModel, rule ratelimit.Rule) bool {
	_, id := model.getAudienceFields()
	idIsPending := id != nil && id.IsUnknown() && rule.Audience.ID == ""
	return idIsPending && !rule.Audience.Covers(c.user) &&
		slices.ContainsFunc(c.getPrincipals(rule.Audience.Kind), hasID)
}

// requiresID reports whether rule is active and identifies its audience only by sys_id, while the arguments have only
// names.
func (c *ruleCollector) requiresID(rule ratelimit.Rule) bool {
	principals := c.getPrincipals(rule.Audience.Kind)
	ruleHasOnlyID := rule.Audience.ID != "" && rule.Audience.Name == ""
	argumentsHaveOnlyNames := len(principals) > 0 && !slices.ContainsFunc(principals, hasID)
	return rule.Active && ruleHasOnlyID && argumentsHaveOnlyNames
}

// getPrincipals returns the user argument if kind is SingleUser, and otherwise the roles argument.
func (c *ruleCollector) getPrincipals(kind ratelimit.AudienceKind) []ratelimit.Principal {
	if kind == ratelimit.SingleUser {
		return []ratelimit.Principal{c.user.Principal}
	}
	return c.user.Roles
}

func hasID(p ratelimit.Principal) bool { return p.ID != "" }
