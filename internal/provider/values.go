package provider

import (
	"maps"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// listKnownStrings returns the elements that are known, non-null strings.
func listKnownStrings(elements []attr.Value) []string {
	var texts []string
	for _, element := range elements {
		if text, ok := element.(types.String); ok && !text.IsNull() && !text.IsUnknown() {
			texts = append(texts, text.ValueString())
		}
	}
	return texts
}

// decodeLimitMap returns the entries of limits. A null entry is omitted, since it means no limit.
func decodeLimitMap(limits types.Map) map[string]int64 {
	byKey := map[string]int64{}
	for key, element := range limits.Elements() {
		if number, ok := element.(types.Number); ok && !number.IsNull() {
			byKey[key] = toInt64(number)
		}
	}
	return byKey
}

// newLimitMap returns limits as a map of numbers.
func newLimitMap(limits map[string]int64) types.Map {
	elements := make(map[string]attr.Value, len(limits))
	for key, limit := range limits {
		elements[key] = newNumberValue(limit)
	}
	return types.MapValueMust(types.NumberType, elements)
}

// isPartlyUnknown reports whether value or anything nested in it is unknown.
func isPartlyUnknown(value attr.Value) bool {
	var parts []attr.Value
	switch v := value.(type) {
	case interface{ Elements() []attr.Value }:
		parts = v.Elements()
	case types.Map:
		parts = slices.Collect(maps.Values(v.Elements()))
	case types.Object:
		parts = slices.Collect(maps.Values(v.Attributes()))
	}
	return value.IsUnknown() || slices.ContainsFunc(parts, isPartlyUnknown)
}

// hasEqualAttributes reports whether the models a and b are equal. Comparing their raw values instead is quadratic
// in the number of endpoints. It uses reflection, so that a change to a new field cannot bypass the gate.
func hasEqualAttributes[M any](a, b *M) bool {
	getAttribute := func(model *M, field reflect.StructField) attr.Value {
		value, _ := reflect.TypeAssert[attr.Value](reflect.ValueOf(model).Elem().FieldByIndex(field.Index))
		return value
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[M]()) {
		if !field.Anonymous && !getAttribute(a, field).Equal(getAttribute(b, field)) {
			return false
		}
	}
	return true
}
