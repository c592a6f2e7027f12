package usage

import (
	"maps"
	"slices"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// Exclusion is a range of days on which the gate and suggested limits ignore one user's traffic.
type Exclusion struct {
	// User has the resolved sys_id as its ID, and the configured name or sys_id as its Name.
	User ratelimit.Principal
	// From and To are inclusive.
	From, To Date
}

// Contains reports whether e excludes the traffic of userID on date.
func (e Exclusion) Contains(userID string, date Date) bool {
	return e.From <= date && date <= e.To && e.User.ID == userID
}

// Exclusions is the list of a history's exclusions, which may overlap.
type Exclusions []Exclusion

// Contains reports whether any exclusion applies to the traffic of userID on date.
func (e Exclusions) Contains(userID string, date Date) bool {
	return slices.ContainsFunc(e, func(exclusion Exclusion) bool { return exclusion.Contains(userID, date) })
}

// selectUser returns the exclusions of userID.
func (e Exclusions) selectUser(userID string) Exclusions {
	var selected Exclusions
	for _, exclusion := range e {
		if exclusion.User.ID == userID {
			selected = append(selected, exclusion)
		}
	}
	return selected
}

// FilterUser returns user without its excluded entries.
func (e Exclusions) FilterUser(user UserDemand) UserDemand {
	e = e.selectUser(user.User.ID)
	return user.deleteEntries(func(entry DailyEntry) bool { return e.Contains(user.User.ID, entry.Date()) })
}

// Filter returns users without their excluded entries. It does not modify users, but may return it.
func (e Exclusions) Filter(users DemandByUser) DemandByUser {
	var filtered DemandByUser
	for _, exclusion := range e {
		user, hasDemand := users[exclusion.User.ID]
		if !hasDemand {
			continue
		}
		remaining := e.FilterUser(user)
		if len(remaining.Days) == len(user.Days) {
			continue
		}
		if filtered == nil {
			filtered = maps.Clone(users)
		}
		if filtered[user.User.ID] = remaining; len(remaining.Days) == 0 {
			delete(filtered, user.User.ID)
		}
	}
	if filtered == nil {
		return users
	}
	return filtered
}
