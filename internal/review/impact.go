package review

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

// adminRole may match every role rule; ServiceNow does not document this.
var adminRole = ratelimit.Principal{Name: "admin"}

// impactAnalysis classifies the recorded callers whose limit a set of changes can reduce.
type impactAnalysis struct {
	throttled []userImpact
	// inactive would be throttled if they could make requests.
	inactive []userImpact
	// throttledByBroadRoles are throttled only if the instance matches roles more broadly than documented.
	throttledByBroadRoles []userImpact
	// belowMinLimit are not evaluated, because their peak does not exceed any planned limit.
	belowMinLimit []userImpact
	// closest are the evaluated, unthrottled users whose peak is closest to their reduced limit.
	closest []userImpact
	// activeSpan is the first and last hour in which any of these users made a request.
	activeSpan usage.TimeRange
}

// analyzeImpact compares each affected user's peak in sources with their planned effective limit.
func analyzeImpact(
	ctx context.Context,
	instance InstanceReader,
	changes []*limitChange,
	sources evidence,
) (impactAnalysis, error) {
	var (
		analysis  impactAnalysis
		atRisk    []userImpact
		throttled impactSet
	)
	classify := func(user ratelimit.User, evaluated userImpact) {
		if evaluated.isThrottled() {
			throttled.add(evaluated)
			return
		}
		if evaluated.isReduction() {
			analysis.closest = insertClosest(analysis.closest, evaluated)
		}
		if broader, isThrottled := evaluateBroadRoles(user, evaluated); isThrottled {
			analysis.throttledByBroadRoles = append(analysis.throttledByBroadRoles, broader)
		}
	}
	for _, c := range changes {
		minLimit := c.after.MinLimit()
		for _, demand := range sources.mergeDemand(c) {
			if !c.reduced.Includes(demand.User) {
				continue
			}
			analysis.activeSpan = analysis.activeSpan.Union(demand.ActiveHours())
			if pending := (userImpact{change: c, peak: demand.Peak()}); pending.peak.Requests > minLimit {
				atRisk = append(atRisk, pending)
			} else {
				analysis.belowMinLimit = append(analysis.belowMinLimit, pending)
			}
			if len(atRisk) == impactBatchSize {
				if err := evaluateImpacts(ctx, instance, atRisk, classify); err != nil {
					return impactAnalysis{}, err
				}
				atRisk = atRisk[:0]
			}
			if len(analysis.belowMinLimit) == impactBatchSize {
				analysis.closest = findClosestToLimit(instance.WithFailFast(ctx), instance, analysis)
				analysis.belowMinLimit = analysis.belowMinLimit[:0]
			}
		}
	}
	err := evaluateImpacts(ctx, instance, atRisk, classify)
	analysis.throttled = throttled.impacts
	sortByExcessDemand(analysis.throttled)
	sortByExcessDemand(analysis.throttledByBroadRoles)
	if err == nil {
		analysis.separateInactive(ctx, instance, sources)
	}
	return analysis, err
}

// findClosestToLimit returns up to maxExamples users whose peak is closest to their reduced limit. If roles cannot be
// read, it omits the users in analysis.belowMinLimit whose limit depends on them.
func findClosestToLimit(ctx context.Context, instance InstanceReader, analysis impactAnalysis) []userImpact {
	closest := slices.Clone(analysis.closest)
	_ = evaluateImpacts(ctx, instance, analysis.belowMinLimit, func(_ ratelimit.User, evaluated userImpact) {
		if evaluated.isReduction() {
			closest = insertClosest(closest, evaluated)
		}
	})
	return closest
}

// insertClosest inserts impact into closest, which is sorted by descending ratio of peak to new limit, and truncates
// the result to maxExamples.
func insertClosest(closest []userImpact, impact userImpact) []userImpact {
	utilization := func(e userImpact) float64 { return float64(e.peak.Requests) / float64(max(e.newLimit(), 1)) }
	index, _ := slices.BinarySearchFunc(closest, impact, func(a, b userImpact) int {
		return cmp.Or(cmp.Compare(utilization(b), utilization(a)), compareImpacts(a, b))
	})
	return slices.Insert(closest, index, impact)[:min(len(closest)+1, maxExamples)]
}

// evaluateBroadRoles returns the impact on user, and whether it throttles, under two undocumented possibilities: every
// user matches the role public, or the role admin matches every role.
func evaluateBroadRoles(user ratelimit.User, documented userImpact) (userImpact, bool) {
	c := documented.change
	public := ratelimit.Audience{Kind: ratelimit.UsersWithRole, Principal: ratelimit.PublicRole}
	if c.before.Has(public) || c.after.Has(public) {
		user.Roles = append(slices.Clip(user.Roles), ratelimit.PublicRole)
		if broader := c.computeImpact(user, documented.peak); broader.isThrottled() {
			return broader, true
		}
	}
	if !slices.ContainsFunc(user.Roles, adminRole.IsSame) {
		return userImpact{}, false
	}
	user.Roles = c.roles
	broader := c.computeImpact(user, documented.peak)
	return broader, broader.isThrottled()
}

// findNewlyUnlimited returns the recorded callers who have an effective limit before changes and none after, in
// descending order of peak.
func findNewlyUnlimited(ctx context.Context, instance InstanceReader, changes []*limitChange) ([]userImpact, error) {
	sources, err := readTraffic(
		ctx,
		instance,
		changes,
		func(c *limitChange) ratelimit.AffectedUsers { return c.newlyUnlimited },
	)
	if err != nil {
		return nil, err
	}
	var candidates, unlimited []userImpact
	for _, c := range changes {
		for _, demand := range sources.mergeDemand(c) {
			if c.newlyUnlimited.Includes(demand.User) {
				candidates = append(candidates, userImpact{change: c, peak: demand.Peak()})
			}
		}
	}
	err = evaluateImpacts(ctx, instance, candidates, func(_ ratelimit.User, evaluated userImpact) {
		if evaluated.before != nil && evaluated.after == nil {
			unlimited = append(unlimited, evaluated)
		}
	})
	sortByExcessDemand(unlimited)
	return unlimited, err
}

// findCallerReductions returns the reductions for the authenticated user on the endpoints that the provider uses to
// manage rules.
func findCallerReductions(ctx context.Context, instance InstanceReader, changes []*limitChange) ([]userImpact, error) {
	var candidates, reductions []userImpact
	for _, c := range changes {
		if c.reduced.IsEmpty() || !c.endpoint.IsUsedToManageRules() {
			continue
		}
		caller, err := instance.GetCaller(ctx)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, userImpact{change: c, peak: usage.Peak{User: caller}})
	}
	err := evaluateImpacts(ctx, instance, candidates, func(_ ratelimit.User, evaluated userImpact) {
		if evaluated.isReduction() {
			reductions = append(reductions, evaluated)
		}
	})
	return reductions, err
}

// evaluateImpacts resolves the effective rules for each element of pending, and calls visit with the result. It reads
// role grants only for users whose effective limit can depend on them.
func evaluateImpacts(
	ctx context.Context,
	instance InstanceReader,
	pending []userImpact,
	visit func(ratelimit.User, userImpact),
) error {
	roleDependent, users := make([]*userImpact, 0, len(pending)), make([]ratelimit.Principal, 0, len(pending))
	roles, isVisited := map[ratelimit.Principal]bool{adminRole: true}, map[*limitChange]bool{}
	for i, e := range pending {
		if !e.change.dependsOnRoles(e.peak.User) {
			user := ratelimit.User{Principal: e.peak.User}
			visit(user, e.change.computeImpact(user, e.peak))
			continue
		}
		roleDependent, users = append(roleDependent, &pending[i]), append(users, e.peak.User)
		if !isVisited[e.change] {
			isVisited[e.change] = true
			for _, role := range e.change.roles {
				roles[role] = true
			}
		}
	}
	withRoles, err := instance.LoadRoles(ctx, users, slices.Collect(maps.Keys(roles)))
	for i, user := range withRoles {
		visit(user, roleDependent[i].change.computeImpact(user, roleDependent[i].peak))
	}
	return err
}

// isUncounted reports whether rule sets a finite limit for an audience that no rule in counting covers, and that has no
// demand.
func isUncounted(rule ratelimit.Rule, counting ratelimit.Limits, demand usage.DemandByUser) bool {
	_, hasDemand := demand[rule.Audience.ID]
	isCounted := counting.Has(ratelimit.Audience{Kind: ratelimit.AllUsers}) || counting.Has(rule.Audience) ||
		(rule.Audience.Kind == ratelimit.SingleUser && hasDemand)
	return !isCounted && rule.Limit < ratelimit.Unlimited
}

// partitionImpacts returns the impacts that match and those that do not, in order. If one result has all of impacts, it
// is not a copy.
func partitionImpacts(impacts []userImpact, matches func(userImpact) bool) (matching, others []userImpact) {
	differs := func(impact userImpact) bool { return !matches(impact) }
	switch {
	case !slices.ContainsFunc(impacts, matches):
		return nil, impacts
	case !slices.ContainsFunc(impacts, differs):
		return impacts, nil
	}
	for _, impact := range impacts {
		if matches(impact) {
			matching = append(matching, impact)
		} else {
			others = append(others, impact)
		}
	}
	return matching, others
}
