package reconcile

import (
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

// limitsByAudience is a limit for each audience.
type limitsByAudience map[ratelimit.Audience]int64

func (l limitsByAudience) toPolicy() Policy {
	policy := Policy{Endpoints: []ratelimit.Endpoint{rulegen.Incidents}}
	for _, audience := range rulegen.Audiences {
		if requests, exists := l[audience]; exists {
			policy.Limits = append(policy.Limits, Limit{Audience: audience, Requests: requests})
		}
	}
	return policy
}

func (l limitsByAudience) toRules() RulesByEndpoint {
	rules := l.toPolicy().RulesOn(rulegen.Incidents)
	for i := range rules {
		rules[i].ID = rules[i].Audience.String()
	}
	return RulesByEndpoint{rulegen.Incidents.Canonical: rules}
}

func TestCheckPlanIsCurrent(t *testing.T) {
	type limits = limitsByAudience
	all, ann := rulegen.Audiences[0], rulegen.Audiences[4]
	applied, planned := limits{ann: 100}, limits{ann: 200}
	for name, test := range map[string]struct {
		atPlan, atApply limits
		isStale         bool
	}{
		"unchanged":                   {applied, applied, false},
		"same drift":                  {limits{ann: 5, all: 1}, limits{ann: 5, all: 1}, false},
		"deleted after plan":          {applied, limits{}, true},
		"already missing at plan":     {limits{}, limits{}, false},
		"extra rule deleted":          {limits{ann: 100, all: 1}, applied, false},
		"edited to the planned limit": {applied, planned, false},
		"added after plan":            {applied, limits{ann: 100, all: 1}, true},
		"edited after plan":           {applied, limits{ann: 5}, true},
		"drift edited again":          {limits{ann: 5}, limits{ann: 6}, true},
		"drift reverted":              {limits{ann: 5}, applied, true},
		"missing rule recreated":      {limits{}, applied, true},
	} {
		t.Run(name, func(t *testing.T) {
			change := PolicyChange{Applied: applied.toPolicy(), Planned: planned.toPolicy()}
			change.Actual = test.atPlan.toRules()
			change.DriftAtPlan = change.DriftOn(rulegen.Incidents)
			change.Actual = test.atApply.toRules()
			if err := change.CheckPlanIsCurrent(); (err != nil) != test.isStale {
				t.Errorf("CheckPlanIsCurrent() = %v, expected an error: %t", err, test.isStale)
			}
		})
	}
}
