package provider

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestListKnownStrings_NullAndUnknown_AreOmitted(t *testing.T) {
	texts := listKnownStrings([]attr.Value{types.StringNull(), types.StringValue("a"), types.StringUnknown()})
	fixture.AssertEqual(t, "listKnownStrings()", fmt.Sprintf("%q", texts), `["a"]`)
}

func TestDecodeLimitMap_NullEntry_IsOmitted(t *testing.T) {
	limits := types.MapValueMust(
		types.NumberType,
		map[string]attr.Value{"a": newNumberValue(0), "b": types.NumberNull()},
	)
	fixture.AssertEqual(t, "decodeLimitMap()", fmt.Sprint(decodeLimitMap(limits)), "map[a:0]")
}

func TestIsPartlyUnknown(t *testing.T) {
	// nest returns number in a map, in an object, in a list.
	nest := func(number types.Number) attr.Value {
		limits := types.MapValueMust(types.NumberType, map[string]attr.Value{"a": number})
		attributeTypes := map[string]attr.Type{"users": limits.Type(t.Context())}
		object := types.ObjectValueMust(attributeTypes, map[string]attr.Value{"users": limits})
		return types.ListValueMust(object.Type(t.Context()), []attr.Value{object})
	}
	for name, test := range map[string]struct {
		value    attr.Value
		expected bool
	}{
		"null":           {types.MapNull(types.NumberType), false},
		"unknown":        {types.MapUnknown(types.NumberType), true},
		"nested known":   {nest(newNumberValue(1)), false},
		"nested unknown": {nest(types.NumberUnknown()), true},
		"set element":    {types.SetValueMust(types.StringType, []attr.Value{types.StringUnknown()}), true},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertEqual(t, "isPartlyUnknown()", isPartlyUnknown(test.value), test.expected)
		})
	}
}

func TestHasEqualAttributes(t *testing.T) {
	type embedded struct{ Inner types.String }
	type model struct {
		embedded
		Outer types.String
	}
	for name, test := range map[string]struct {
		other    model
		expected bool
	}{
		"equal":                  {model{}, true},
		"field differs":          {model{Outer: types.StringValue("a")}, false},
		"embedded field differs": {model{Inner: types.StringUnknown()}, false},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertEqual(t, "hasEqualAttributes()", hasEqualAttributes(&model{}, &test.other), test.expected)
		})
	}
}
