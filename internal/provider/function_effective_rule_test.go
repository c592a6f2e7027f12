package provider

import (
	"maps"
	"math/big"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

type objectAttributes = map[string]attr.Value

// callFunction runs f with arguments, and returns its result or its error.
func callFunction(t *testing.T, f function.Function, arguments ...attr.Value) (attr.Value, *function.FuncError) {
	t.Helper()
	var definition function.DefinitionResponse
	f.Definition(t.Context(), function.DefinitionRequest{}, &definition)
	result, funcErr := definition.Definition.Return.NewResultData(t.Context())
	if funcErr != nil {
		t.Fatalf("NewResultData() = %v, expected no error", funcErr)
	}
	resp := function.RunResponse{Result: result}
	f.Run(t.Context(), function.RunRequest{Arguments: function.NewArgumentsData(arguments)}, &resp)
	return resp.Result.Value(), resp.Error
}

// newRuleLiteral returns an object for an all-users rule on incidentEndpoint, modified by overrides.
func newRuleLiteral(t *testing.T, overrides objectAttributes) attr.Value {
	t.Helper()
	attributes := objectAttributes{
		"endpoint":          types.StringValue(incidentEndpoint),
		"requests_per_hour": newNumberValue(7),
		"apply_to":          types.StringValue("all_users"),
	}
	maps.Copy(attributes, overrides)
	attributeTypes := map[string]attr.Type{}
	for name, value := range attributes {
		attributeTypes[name] = value.Type(t.Context())
	}
	return types.ObjectValueMust(attributeTypes, attributes)
}

// callEffectiveRule calls effective_rule with a tuple of rules, for user on incidentEndpoint. The roles argument is
// [null], which the function must treat as empty.
func callEffectiveRule(t *testing.T, user string, rules ...attr.Value) (attr.Value, *function.FuncError) {
	t.Helper()
	var elementTypes []attr.Type
	for _, rule := range rules {
		elementTypes = append(elementTypes, rule.Type(t.Context()))
	}
	return callFunction(t, effectiveRuleFunction{},
		types.DynamicValue(types.TupleValueMust(elementTypes, rules)),
		types.StringValue("get /api/now/v2/table/incident"),
		types.StringValue(user),
		types.ListValueMust(types.StringType, []attr.Value{types.StringNull()}),
	)
}

func TestEffectiveRuleFunction_ValidRules_ReturnsEffectiveRule(t *testing.T) {
	str := types.StringValue
	allUsers := newRuleLiteral(t, objectAttributes{"user": types.DynamicNull()})
	public := newRuleLiteral(t, objectAttributes{"apply_to": str("users_with_role"), "role": str("public")})
	bySysID := newRuleLiteral(t, objectAttributes{"apply_to": str("single_user"), "user": str(unknownSysID)})
	inactive := newRuleLiteral(t, objectAttributes{
		"apply_to": str("single_user"), "user": str("x"), "active": types.BoolValue(false),
	})
	otherEndpoint := newRuleLiteral(t, objectAttributes{"endpoint": str("GET /now/table/problem")})
	unknownLimit := newRuleLiteral(t, objectAttributes{"requests_per_hour": types.NumberUnknown()})

	for name, test := range map[string]struct {
		user     string
		rules    []attr.Value
		expected types.Dynamic
	}{
		"inactive user rule": {"x", []attr.Value{allUsers, inactive}, types.DynamicValue(allUsers)},
		"guest has public":   {"guest", []attr.Value{types.DynamicNull(), public}, types.DynamicValue(public)},
		"user by sys_id":     {unknownSysID, []attr.Value{allUsers, bySysID}, types.DynamicValue(bySysID)},
		"no match":           {"x", []attr.Value{otherEndpoint, public}, types.DynamicNull()},
		"unknown limit":      {"x", []attr.Value{allUsers, unknownLimit}, types.DynamicUnknown()},
		"unknown element":    {"x", []attr.Value{allUsers, types.DynamicUnknown()}, types.DynamicUnknown()},
	} {
		t.Run(name, func(t *testing.T) {
			if actual, err := callEffectiveRule(
				t,
				test.user,
				test.rules...); err != nil ||
				!actual.Equal(test.expected) {
				t.Errorf("effective_rule() = %v, %v, expected %v", actual, err, test.expected)
			}
		})
	}
}

func TestEffectiveRuleFunction_InvalidRule_Fails(t *testing.T) {
	str := types.StringValue
	for expectedPhrase, rule := range map[string]attr.Value{
		"each rule must be an object": str("text"),
		"apply_to must be":            newRuleLiteral(t, objectAttributes{"apply_to": str("everyone")}),
		`"GET /now/table/x"`:          newRuleLiteral(t, objectAttributes{"endpoint": str("/now/table/x")}),
		"active has the wrong type":   newRuleLiteral(t, objectAttributes{"active": str("yes")}),
		"1.5 is not an integer": newRuleLiteral(t, objectAttributes{
			"requests_per_hour": types.NumberValue(big.NewFloat(1.5)),
		}),
		"cannot be compared with a name": newRuleLiteral(t, objectAttributes{
			"apply_to": str("single_user"), "user": str(unknownSysID),
		}),
	} {
		t.Run(expectedPhrase, func(t *testing.T) {
			actual, err := callEffectiveRule(t, "itil", rule)
			if err == nil {
				t.Fatalf("effective_rule() = %v, expected an error", actual)
			}
			assertContainsAll(t, err.Text, expectedPhrase)
		})
	}
}
