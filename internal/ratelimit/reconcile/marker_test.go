package reconcile

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

// The marker is stored on instances, so the expected value must never change.
func TestHasMarker_StoredFormat_DependsOnUserAndEndpoint(t *testing.T) {
	marked := ratelimit.Rule{
		Name:     "[user_policy fe5a2febf2] any text",
		Endpoint: rulegen.Incidents,
		Audience: ratelimit.Audience{Kind: ratelimit.SingleUser, ID: "5136503cc611227c0183e96598c4f706"},
	}
	otherUser, otherEndpoint := marked, marked
	otherUser.Audience.ID, otherEndpoint.Endpoint = "u1", rulegen.Problems
	for name, test := range map[string]struct {
		rule     ratelimit.Rule
		expected bool
	}{"as written": {marked, true}, "other user": {otherUser, false}, "other endpoint": {otherEndpoint, false}} {
		t.Run(name, func(t *testing.T) {
			if actual := HasMarker(test.rule); actual != test.expected {
				t.Errorf("HasMarker() = %t, expected %t", actual, test.expected)
			}
		})
	}
}
