package policy

import (
	"errors"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
)

// countAdopted returns the number of rules that change adopts. It includes those that a destroy in this process
// has deleted, because the plan for a tainted policy cannot know that they will be.
func (m *Manager) countAdopted(change reconcile.PolicyChange) int64 {
	count := len(change.AdoptedRules())
	if change.IsCreate {
		m.mu.Lock()
		defer m.mu.Unlock()
		change.Actual = m.destroyed
		count += len(change.AdoptedRules())
	}
	return int64(count)
}

// recordDestroyed records the rules that a destroy has deleted.
func (m *Manager) recordDestroyed(changes []reconcile.EndpointChange) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.destroyed == nil {
		m.destroyed = reconcile.RulesByEndpoint{}
	}
	for _, change := range changes {
		m.destroyed[change.Endpoint.Canonical] = append(m.destroyed[change.Endpoint.Canonical], change.Managed...)
	}
}

// ErrAdoptedRuleDeleted reports that an apply found fewer rules to adopt than its plan.
var ErrAdoptedRuleDeleted = errors.New("a rule that this change was to adopt has been deleted since the plan, so " +
	"nothing was written; plan again")
