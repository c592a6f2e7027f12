package provider

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

var (
	_ basetypes.SetTypable                    = stringSetType[nameNormalizer]{}
	_ basetypes.SetValuableWithSemanticEquals = nameSet{}
)

// normalizer maps equivalent strings to the same value.
type normalizer interface{ normalize(text string) string }

type endpointNormalizer struct{}

func (endpointNormalizer) normalize(text string) string {
	return ratelimit.ParseStoredEndpoint(text).Canonical
}

type nameNormalizer struct{}

func (nameNormalizer) normalize(text string) string { return ratelimit.NormalizeName(text) }

// stringSet is a set of strings with linear-time comparison. The framework's set type takes quadratic time, several
// times per RPC, which is seconds for 1,000 elements. N defines semantic equality.
type stringSet[N normalizer] struct{ basetypes.SetValue }

type (
	endpointSet = stringSet[endpointNormalizer]
	nameSet     = stringSet[nameNormalizer]
)

func newEndpointSetType() stringSetType[endpointNormalizer] {
	return newStringSetType[endpointNormalizer]()
}

func newEndpointSet(endpoints []ratelimit.Endpoint) endpointSet {
	elements := make([]attr.Value, len(endpoints))
	for i, endpoint := range endpoints {
		elements[i] = types.StringValue(endpoint.Canonical)
	}
	return endpointSet{types.SetValueMust(types.StringType, elements)}
}

// listKnownEndpoints returns the elements of set that are not unknown, parsed, sorted and deduplicated.
func listKnownEndpoints(set endpointSet) []ratelimit.Endpoint {
	var endpoints []ratelimit.Endpoint
	for _, text := range listKnownStrings(set.Elements()) {
		endpoints = append(endpoints, ratelimit.ParseStoredEndpoint(text))
	}
	return reconcile.SortEndpoints(endpoints)
}

// normalize returns the known elements of s, normalized, sorted and deduplicated.
func (s stringSet[N]) normalize() []string {
	var n N
	texts := listKnownStrings(s.Elements())
	for i, text := range texts {
		texts[i] = n.normalize(text)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func (s stringSet[N]) isKnown() bool { return !isPartlyUnknown(s) }

// isEquivalent reports whether s and other are fully known and have the same elements after normalization.
func (s stringSet[N]) isEquivalent(other stringSet[N]) bool {
	return s.isKnown() && other.isKnown() &&
		(s.Equal(other) || slices.Equal(s.normalize(), other.normalize()))
}

func (s stringSet[N]) SetSemanticEquals(_ context.Context, prior basetypes.SetValuable) (bool, diag.Diagnostics) {
	other, ok := prior.(stringSet[N])
	return ok && s.isEquivalent(other), nil
}

func (s stringSet[N]) Equal(value attr.Value) bool {
	other, ok := value.(stringSet[N])
	return ok && s.IsNull() == other.IsNull() && s.IsUnknown() == other.IsUnknown() &&
		maps.Equal(s.countElements(), other.countElements())
}

// countElements returns the number of occurrences of each element.
func (s stringSet[N]) countElements() map[attr.Value]int {
	counts := map[attr.Value]int{}
	for _, element := range s.Elements() {
		counts[element]++
	}
	return counts
}

func (stringSet[N]) Type(context.Context) attr.Type { return newStringSetType[N]() }

type stringSetType[N normalizer] struct{ basetypes.SetType }

func newStringSetType[N normalizer]() stringSetType[N] {
	return stringSetType[N]{basetypes.SetType{ElemType: types.StringType}}
}

// Validate overrides the framework's quadratic check for duplicate elements, which Terraform has already removed.
func (stringSetType[N]) Validate(context.Context, tftypes.Value, path.Path) diag.Diagnostics {
	return nil
}

func (stringSetType[N]) Equal(other attr.Type) bool {
	_, ok := other.(stringSetType[N])
	return ok
}

func (stringSetType[N]) ValueType(context.Context) attr.Value {
	return stringSet[N]{types.SetNull(types.StringType)}
}

func (stringSetType[N]) ValueFromSet(
	_ context.Context,
	set basetypes.SetValue,
) (basetypes.SetValuable, diag.Diagnostics) {
	return stringSet[N]{set}, nil
}

func (t stringSetType[N]) ValueFromTerraform(ctx context.Context, raw tftypes.Value) (attr.Value, error) {
	value, err := t.SetType.ValueFromTerraform(ctx, raw)
	set, _ := value.(basetypes.SetValue) // the assertion fails only if err is not nil
	return stringSet[N]{set}, err
}
