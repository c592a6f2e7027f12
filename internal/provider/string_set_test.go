package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
)

func TestEndpointSet_Comparison(t *testing.T) {
	newSet := func(elements ...attr.Value) endpointSet {
		return endpointSet{types.SetValueMust(types.StringType, elements)}
	}
	a, b, unknown := types.StringValue("GET /now/table/a"), types.StringValue("GET /now/table/b"), types.StringUnknown()
	for name, test := range map[string]struct {
		left, right                       endpointSet
		expectedEqual, expectedEquivalent bool
	}{
		"reordered":       {newSet(a, b), newSet(b, a), true, true},
		"non-canonical":   {newSet(a), newSet(types.StringValue("get /api/now/table/a")), false, true},
		"subset":          {newSet(a, b), newSet(a), false, false},
		"unknown element": {newSet(a, unknown), newSet(a, unknown), true, false},
		"unknown set":     {endpointSet{types.SetUnknown(types.StringType)}, newSet(), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			fixture.AssertEqual(t, "Equal()", test.left.Equal(test.right), test.expectedEqual)
			fixture.AssertEqual(t, "isEquivalent()", test.left.isEquivalent(test.right), test.expectedEquivalent)
		})
	}
}
