package reconcile

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

func TestPolicyChange_UnmanagedUserTransitions(t *testing.T) {
	ann := rulegen.Audiences[4]
	newPolicy := func(limits limitsByAudience, unmanaged ...string) Policy {
		policy := limits.toPolicy()
		policy.Unmanaged = NewUnmanagedUsers(unmanaged, nil)
		return policy
	}
	same, other, pattern := limitsByAudience{ann: 5}, limitsByAudience{ann: 6}, ann.Name[:1]+"*"
	for name, test := range map[string]struct {
		applied, planned Policy
		expected         string
	}{
		"always unmanaged":              {newPolicy(nil, pattern), newPolicy(nil, pattern), "kept"},
		"an entry is added":             {newPolicy(nil), newPolicy(nil, pattern), "kept"},
		"the policy is destroyed":       {newPolicy(nil, pattern), Policy{}, "kept"},
		"the entry is removed":          {newPolicy(nil, pattern), newPolicy(nil), "rejected"},
		"entry replaced by a limit":     {newPolicy(nil, pattern), newPolicy(same), "kept"},
		"configured with another limit": {newPolicy(nil, pattern), newPolicy(other, pattern), "rejected"},
		"configured limit changed":      {newPolicy(same, pattern), newPolicy(other, pattern), "written"},
		"configured limit removed":      {newPolicy(same, pattern), newPolicy(nil, pattern), "written"},
		"limit replaced by an entry":    {newPolicy(same), newPolicy(nil, pattern), "kept"},
		"configured, then destroyed":    {newPolicy(same, pattern), Policy{}, "written"},
	} {
		t.Run(name, func(t *testing.T) {
			change, actual := PolicyChange{Applied: test.applied, Planned: test.planned, Actual: same.toRules()}, "kept"
			if change.Validate() != nil {
				actual = "rejected"
			} else if len(change.On(rulegen.Incidents).Writes) > 0 {
				actual = "written"
			}
			if actual != test.expected {
				t.Errorf("result = %s, expected %s", actual, test.expected)
			}
		})
	}
}
