package usage

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Caller is one user's traffic on one endpoint.
type Caller struct {
	User ratelimit.Principal
	// Rule is the user's own active rule on the endpoint, or else the rule of their latest count or violation. A
	// deleted rule has only ID set. For a caller found only in the history, it is the effective rule, and has only
	// Endpoint set if there is none.
	Rule            ratelimit.Rule
	CurrentRequests int64
	Summary

	ruleHour time.Time
}

// CurrentHour returns the start of the instance's clock hour that contains now.
func (t Traffic) CurrentHour(now time.Time) time.Time {
	// Align to the counts, because a clock hour need not start on a UTC hour.
	for _, hour := range slices.Backward(t.Counts.Hours()) {
		if !hour.After(now) {
			return hour.Add(now.Sub(hour).Truncate(time.Hour))
		}
	}
	return now.UTC().Truncate(time.Hour)
}

// ListCallers returns one Caller for each user and endpoint in t or history, sorted by descending violation count.
func (t Traffic) ListCallers(currentHour time.Time, history ...HistoricalDemand) []Caller {
	callers := callerIndex{}
	getCaller := func(ruleID string, user ratelimit.Principal, hour time.Time) *Caller {
		endpoint := t.getEndpointKey(ruleID, hour)
		caller := callers.getOrCreate(endpoint, user)
		if rule := t.getRule(ruleID); endpoint == cmp.Or(rule.Endpoint.Canonical, ruleID) {
			caller.updateRule(rule, hour)
		} else if caller.Rule.ID == "" { // the rule has been deleted or moved
			caller.Rule.Endpoint.Canonical = endpoint
		}
		return caller
	}
	for _, counts := range t.Counts.GroupBy(t.getEndpointKey) {
		var caller *Caller
		sum := Peak{User: counts[0].User, Hour: counts[0].Hour}
		for _, count := range counts {
			caller, sum.Requests = getCaller(count.RuleID, count.User, count.Hour), sum.Requests+count.Requests
		}
		caller.addCount(sum)
		if sum.Hour.Equal(currentHour) {
			caller.CurrentRequests = sum.Requests
		}
	}
	clock := t.Clock()
	for _, total := range t.ViolationTotals {
		getCaller(total.RuleID, total.User, clock.TruncateToHour(total.Range.Last))
	}
	t.addUsage(t.getEndpointKey, func(endpoint string, user ratelimit.Principal) *Summary {
		return &callers.getOrCreate(endpoint, user).Summary
	})

	oldestCount := t.OldestCountHour()
	for _, historical := range history {
		caller := callers.getOrCreate(historical.Endpoint, historical.User)
		caller.addHistoricalDemand(historical.UserDemand, t.exclusions, oldestCount)
		caller.Violations = max(caller.Violations, historical.Violations)
		if caller.Rule.ID == "" {
			caller.Rule = t.getRule(historical.RuleID)
			caller.Rule.Endpoint.Canonical = historical.Endpoint
		}
	}
	for _, rule := range t.Rules {
		caller := callers[callerKey{rule.Endpoint.Canonical, rule.Audience.ID}]
		if caller != nil && rule.Active && rule.Audience.Kind == ratelimit.SingleUser {
			caller.preferUserRule(rule)
		}
	}
	return callers.listSorted()
}

func (t Traffic) getRule(id string) ratelimit.Rule {
	rule := t.Rules[id]
	rule.ID = id
	return rule
}

// getEndpointKey returns the endpoint of ruleID at the time at, or ruleID itself if that is unknown.
func (t Traffic) getEndpointKey(ruleID string, at time.Time) string {
	return cmp.Or(t.getEndpoint(ruleID, at), ruleID)
}

// updateRule sets c.Rule to rule if hour is the latest so far. Precedence breaks a tie.
func (c *Caller) updateRule(rule ratelimit.Rule, hour time.Time) {
	winsTie := hour.Equal(c.ruleHour) && ratelimit.ComparePrecedence(&rule, &c.Rule) < 0
	if hour.After(c.ruleHour) || winsTie {
		c.Rule, c.ruleHour = rule, hour
	}
}

func (c *Caller) preferUserRule(rule ratelimit.Rule) {
	if !c.Rule.Active || ratelimit.ComparePrecedence(&rule, &c.Rule) < 0 {
		c.Rule = rule
	}
}

type callerKey struct{ endpoint, userID string }

type callerIndex map[callerKey]*Caller

func (index callerIndex) getOrCreate(endpoint string, user ratelimit.Principal) *Caller {
	key := callerKey{endpoint, user.ID}
	if index[key] == nil {
		index[key] = &Caller{User: user}
	}
	return index[key]
}

func (index callerIndex) listSorted() []Caller {
	callers := make([]Caller, 0, len(index))
	for _, caller := range index {
		callers = append(callers, *caller)
	}
	slices.SortFunc(callers, func(a, b Caller) int {
		return cmp.Or(
			cmp.Compare(b.Violations, a.Violations),
			cmp.Compare(b.PeakDemand, a.PeakDemand),
			ratelimit.ComparePrincipals(a.User, b.User),
			strings.Compare(a.Rule.Endpoint.Canonical, b.Rule.Endpoint.Canonical),
			strings.Compare(a.Rule.ID, b.Rule.ID),
		)
	})
	return callers
}
