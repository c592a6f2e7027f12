package review

import (
	"context"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// projection holds the instance's rules with all rule changes planned so far applied. Terraform plans resources one at
// a time, and two changes can throttle a user in combination although neither does alone.
type projection struct {
	mu              sync.Mutex
	actual, planned reconcile.RulesByEndpoint
}

// projectedChange is the effect of a rule change on one endpoint. It omits the rules of unaffected users.
type projectedChange struct {
	*limitChange
	actualRules  []ratelimit.Rule
	priorRules   []ratelimit.Rule // includes all earlier changes in the plan
	plannedRules []ratelimit.Rule // includes this change and all earlier changes in the plan
}

// applyChange applies change to the projection, and returns its effect on each endpoint that it involves.
func (p *projection) applyChange(
	ctx context.Context,
	instance InstanceReader,
	change RuleChange,
) ([]projectedChange, error) {
	var endpoints []ratelimit.Endpoint
	for _, rule := range change.versions() {
		endpoints = append(endpoints, rule.Endpoint)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	var projected []projectedChange
	for _, endpoint := range slices.Compact(endpoints) {
		key := endpoint.Canonical
		if err := p.loadEndpoint(ctx, instance, key); err != nil {
			return nil, err
		}
		before := filterInteracting(change, p.planned[key])
		if change.Before != nil {
			p.planned[key] = slices.DeleteFunc(p.planned[key], change.Before.IsSame)
		}
		if change.After != nil && change.After.Endpoint.Canonical == key {
			p.planned[key] = append(p.planned[key], *change.After)
		}
		after := filterInteracting(change, p.planned[key])
		projected = append(projected, projectedChange{
			limitChange:  newLimitChange(endpoint, before, after, len(p.actual[key]) > 0),
			actualRules:  filterInteracting(change, p.actual[key]),
			priorRules:   before,
			plannedRules: after,
		})
	}
	return projected, nil
}

// loadEndpoint reads the actual rules on endpoint into the projection, unless they are already loaded.
func (p *projection) loadEndpoint(ctx context.Context, instance InstanceReader, endpoint string) error {
	if _, isLoaded := p.actual[endpoint]; isLoaded {
		return nil
	}
	rules, err := instance.ListVisibleRulesByEndpoint(ctx, endpoint)
	if err != nil {
		return err
	}
	if p.actual == nil {
		p.actual, p.planned = reconcile.RulesByEndpoint{}, reconcile.RulesByEndpoint{}
	}
	p.actual[endpoint], p.planned[endpoint] = rules[endpoint], slices.Clone(rules[endpoint])
	return nil
}

func filterInteracting(change RuleChange, rules []ratelimit.Rule) []ratelimit.Rule {
	var relevant []ratelimit.Rule
	for _, rule := range rules {
		if change.interactsWith(rule) {
			relevant = append(relevant, rule)
		}
	}
	return relevant
}
