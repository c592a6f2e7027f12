package provider

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// ruleObject is one rule in the rules argument of effective_rule: a resource, a data source element or an object
// literal.
type ruleObject struct {
	ruleModel
	value attr.Value

	isLiteral, isFromDataSource bool
	// isMocked is true if mock_provider generated the computed attributes.
	isMocked bool
}

// newRuleObject parses the attributes that determine precedence. It returns an error unless endpoint, requests_per_hour
// and apply_to are present and every attribute has the expected type.
func newRuleObject(value attr.Value, attributes map[string]attr.Value) (ruleObject, error) {
	var errs []error
	getString := func(name string) types.String { return getAttribute(attributes, name, types.StringUnknown(), &errs) }
	object := ruleObject{
		value:            value,
		isLiteral:        attributes["instance"] == nil,
		isFromDataSource: attributes["instance"] != nil && attributes["reset_trigger"] == nil,
		Name:             getString("name"),
		Endpoint:         getString("endpoint"),
		RestAPIResource:  getString("rest_api_resource"),
		RequestsPerHour:  getAttribute(attributes, "requests_per_hour", types.NumberUnknown(), &errs),
		ApplyTo:          getString("apply_to"),
		Role:             getString("role"),
		RoleID:           getString("role_id"),
		User:             getString("user"),
		UserID:           getString("user_id"),
		Active:           getAttribute(attributes, "active", types.BoolUnknown(), &errs),
	}
	if len(errs) > 0 {
		return object, errors.Join(errs...)
	}
	if object.RequestsPerHour.IsNull() || object.Endpoint.IsNull() || attributes["apply_to"] == nil {
		return object, errInvalidRuleObject
	}
	if !object.RequestsPerHour.IsUnknown() {
		if _, err := (integerRange{0, maxSafeInteger}).parse(object.RequestsPerHour.ValueBigFloat()); err != nil {
			return object, fmt.Errorf("a rule's requests_per_hour is invalid: %w", err)
		}
	}

	// The provider derives rest_api_resource as soon as the endpoint is known, and a mock does not.
	isResource := attributes["reset_trigger"] != nil && attributes["rest_api_resource"] != nil
	isDerived := object.RestAPIResource.ValueString() == object.toRule().Endpoint.Canonical
	object.isMocked = isResource && !object.Endpoint.IsUnknown() && !isDerived
	if object.isMocked {
		object.RoleID, object.UserID = types.StringNull(), types.StringNull()
	}
	if object.Active.IsNull() || (object.isMocked && object.Active.IsUnknown()) {
		object.Active = types.BoolValue(defaultActive)
	}
	return object, nil
}

// restoreMockedDefaults sets active to its default in each mocked rule, because mock_provider generates false for an
// omitted bool. It does nothing if any mocked rule is active, since the test then sets active explicitly.
func restoreMockedDefaults(objects []ruleObject) {
	if slices.ContainsFunc(objects, func(o ruleObject) bool { return o.isMocked && o.Active.ValueBool() }) {
		return
	}
	for i, object := range objects {
		if object.isMocked {
			objects[i].Active = types.BoolValue(defaultActive)
		}
	}
}

// validate returns an error if the rule resource would reject the endpoint or audience of o.
func (o ruleObject) validate() error {
	if _, err := ratelimit.ParseEndpoint(o.Endpoint.ValueString()); err != nil && !o.Endpoint.IsUnknown() {
		return err
	}
	reference, _ := o.getAudienceFields()
	hasAudience := o.ApplyTo.ValueString() == string(ratelimit.AllUsers) || (reference != nil && !reference.IsNull())
	if !hasAudience && !o.ApplyTo.IsUnknown() {
		return errors.New("apply_to must be all_users, users_with_role with a role, or single_user with a user")
	}
	return nil
}

// getAttribute returns attributes[name] as a T, or null if it is absent. It accepts a null or unknown value of any
// type, and appends an error to errs for any other type mismatch.
func getAttribute[T attr.Value](attributes map[string]attr.Value, name string, unknown T, errs *[]error) T {
	var null T
	switch value := attributes[name]; {
	case value == nil || value.IsNull():
		return null
	case value.IsUnknown():
		return unknown
	}
	typed, ok := attributes[name].(T)
	if !ok {
		*errs = append(*errs, fmt.Errorf("a rule's %s has the wrong type: %s", name, attributes[name]))
	}
	return typed
}
