package policy

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/reconcile"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/review"
	"github.com/nowlimits/terraform-provider-servicenow/internal/store"
	"github.com/nowlimits/terraform-provider-servicenow/internal/traffic"
)

// Manager runs the operations of every policy in one provider process. It is safe for concurrent use.
type Manager struct {
	Source    *lookup.Source
	Store     *store.Store
	Directory *directory.Directory
	Traffic   *traffic.Reader
	Reviewer  *review.Reviewer
	Conflicts *review.ConflictDetector

	// PlanReview enables the gate and the plan's warnings.
	PlanReview bool
	// ReportProgress is called after each successful write of the policy that subject names.
	ReportProgress func(ctx context.Context, subject string, progress Progress)

	// imported is the set of policies that this process has imported, by [Config.importKey].
	imported sync.Map

	mu sync.Mutex
	// destroyed holds the rules that destroys in this process have deleted.
	destroyed reconcile.RulesByEndpoint
}

// maxCheckRounds bounds how often a check is repeated because one of its own reads waited for the instance.
// Without a bound, a quota that is smaller than the check's reads would prevent every plan.
const maxCheckRounds = 3

// repeatAfterWait calls check until a call completes without a wait for the instance, or fails.
func (m *Manager) repeatAfterWait(check func() error) error {
	for round := 1; ; round++ {
		generation := m.Source.Generation()
		if err := check(); err != nil || !m.Source.IsStale(generation) || round == maxCheckRounds {
			return err
		}
	}
}

// newPolicyChange returns the change from the applied policy in change.State to planned, without actual rules.
func (m *Manager) newPolicyChange(
	ctx context.Context, change Change, planned reconcile.Policy,
) (reconcile.PolicyChange, error) {
	state := change.prior()
	applied := state.resolve(ctx, m.resolveAppliedKeys, state.Private)
	applied.Endpoints = m.Conflicts.ExcludeAdopted(applied.Policy)
	partialApply, err := m.loadPartialApply(ctx, state.Private)
	return reconcile.PolicyChange{
		Applied:           applied.Policy,
		Planned:           planned,
		PreviousAudiences: applied.previousAudiences,
		DriftAtPlan:       state.Drift,
		PartialApply:      partialApply,
		IsCreate:          change.State == nil,
		IsDestroy:         change.Config == nil,
		IsImport:          change.isImport(),
	}, cmp.Or(applied.checkLookups(), err)
}

// listRules returns every rule on endpoints. It fails if an ACL hides one.
func (m *Manager) listRules(ctx context.Context, endpoints []ratelimit.Endpoint) (reconcile.RulesByEndpoint, error) {
	return m.Store.ListRulesByEndpoint(ctx, ratelimit.CanonicalStrings(endpoints)...)
}

// listActualRules returns the value of resolved.Actual for change.
func (m *Manager) listActualRules(
	ctx context.Context, change Change, resolved reconcile.PolicyChange,
) (reconcile.RulesByEndpoint, error) {
	return m.Store.SelectRules(
		ctx,
		selectRules(resolved.Endpoints(), change.prior().Private, resolved.Applied, resolved.Planned),
	)
}

// selectRules returns the selection of the rules on endpoints that a change between policies depends on. For a user
// policy, it omits the single-user rules of users who are neither in policies nor in private.
func selectRules(endpoints []ratelimit.Endpoint, private Private, policies ...reconcile.Policy) store.Selection {
	selection := store.Selection{Endpoints: ratelimit.CanonicalStrings(endpoints)}
	if !slices.ContainsFunc(policies, reconcile.Policy.IsUserPolicy) {
		return selection
	}
	ids := private.listUserIDs()
	for _, policy := range policies {
		ids = append(ids, policy.User.ID)
	}
	slices.Sort(ids)
	selection.UserIDs = slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
	return selection
}

// newGateConfig returns the gate's settings for change, with erased as additional evidence.
func (m *Manager) newGateConfig(change Change, erased ErasedDemand) review.GateConfig {
	state, config := change.prior(), change.planned()
	return review.GateConfig{
		WarnOnly:         config.WarnOnly,
		Accepted:         config.Accepted,
		AppliedAccepted:  state.Accepted,
		MinEvidenceDays:  config.MinEvidenceDays,
		LoadErasedDemand: func() (usage.Demand, error) { return erased.decode(m.Traffic.Now()) },
	}
}
