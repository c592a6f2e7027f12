package e2e

import (
	"slices"
	"strconv"
	"strings"
)

// mutateUserPolicy makes one random change to the user policy of user, or to one of its rules on the instance.
func (s *policySoak) mutateUserPolicy(user string) {
	r, limits := s.random, s.userLimits[user]
	endpoint := formatSoakEndpoint(r.IntN(soakPolicyCount), r.IntN(tablesPerPolicy))
	rules := s.ListRows(rulesTable, row{"user": s.userID(user)})
	slices.SortFunc(rules, func(a, b row) int { return strings.Compare(a["table"], b["table"]) })
	choice := r.IntN(20)
	if choice < 10 || len(rules) == 0 {
		limits[endpoint] = 1 + r.IntN(1000)
		return
	}
	switch rule := pickRandom(r, rules...); {
	case choice < 13:
		delete(limits, rule["rest_api_resource"])
	case choice < 14:
		clear(limits)
	default:
		pickRandom(r,
			func() { s.DeleteRow(rulesTable, rule.ID()) },
			func() { s.UpdateRow(rulesTable, rule.ID(), row{"requests": strconv.Itoa(r.IntN(1000))}) },
			func() { s.UpdateRow(rulesTable, rule.ID(), row{"active": "false"}) },
			s.SimulateClone,
		)()
	}
}

// findUserLimits returns the limits of the user policy for the user of rule, or nil if that user never has one.
func (s *policySoak) findUserLimits(rule row) map[string]int {
	return s.userLimits[strings.TrimPrefix(s.formatAudience(rule), "user:")]
}

// formatUserPolicy returns the resource block of the user policy of user, or "" if it has no limits.
func (s *policySoak) formatUserPolicy(user string) string {
	if len(s.userLimits[user]) == 0 {
		return ""
	}
	return userPolicyBlock("u", user, s.userLimits[user])
}
