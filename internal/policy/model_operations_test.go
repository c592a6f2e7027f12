package policy

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/simulator"
)

var (
	// waitOperations are the changes outside Terraform that can occur during a 429 wait.
	waitOperations = []operation{
		{10, (*sequence).sendTraffic},
		{4, (*sequence).addOutsideRule},
		{6, (*sequence).editOutsideRule},
		{2, (*sequence).toggleRule},
		{3, (*sequence).deleteRule},
		{5, (*sequence).blockUser},
		{2, (*sequence).exemptUser},
		{1, (*sequence).toggleGrant},
		{1, (*sequence).toggleUser},
		{1, (*sequence).clearCounts},
	}
	// outsideOperations are all the changes outside Terraform.
	outsideOperations = slices.Concat(waitOperations, []operation{
		{3, (*sequence).renameUser},
		{2, (*sequence).reassignName},
		{1, (*sequence).cloneInstance},
		{1, (*sequence).editMarker},
		{1, (*sequence).addUnknownUserCount},
	})
	sequenceOperations = slices.Concat(outsideOperations, []operation{
		{7, (*sequence).passTime},
		{2, (*sequence).record},
		{1, (*sequence).recordWithClearing},
		{24, (*sequence).runScenario},
		{2, (*sequence).recordForDays},
		{28, (*sequence).changeConfig},
		{6, (*sequence).changeTwoConfigs},
		{4, (*sequence).importPolicy},
		{2, (*sequence).taintPolicy},
		{2, (*sequence).destroyPolicy},
	})
)

// generateName returns a user name that starts with prefix, and that no user has had.
func (s *sequence) generateName(prefix string) string {
	s.nameCount++
	return fmt.Sprintf("%s%02d", prefix, s.nameCount)
}

func (s *sequence) addUser(name string, roles ...string) *modelUser {
	user := &modelUser{id: fmt.Sprintf("%032x", 0xa0+len(s.oracle.users)), name: name, isActive: true}
	s.AddRow(simulator.UsersTable, row{"sys_id": user.id, "user_name": name, "active": "true"})
	s.oracle.users = append(s.oracle.users, user)
	for _, role := range roles {
		s.grantRole(user, role)
	}
	s.logStep("add user %s with roles %v", user, roles)
	return user
}

func (s *sequence) grantRole(user *modelUser, role string) {
	user.roles = append(user.roles, role)
	s.AddRow(simulator.GrantsTable,
		row{"user": user.id, "role": s.FindID(simulator.RolesTable, role), "state": "active"})
}

func (s *sequence) toggleGrant() {
	user, role := s.pickUser(), pick(s, modelRoles...)
	grants := s.ListRows(simulator.GrantsTable, row{"user": user.id, "role": s.FindID(simulator.RolesTable, role)})
	if len(grants) == 0 {
		s.grantRole(user, role)
	} else {
		s.DeleteRow(simulator.GrantsTable, grants[0].ID())
		user.roles = slices.DeleteFunc(user.roles, func(held string) bool { return held == role })
	}
	s.logStep("set the roles of %s to %v", user, user.roles)
}

func (s *sequence) toggleUser() {
	user := s.pickUser()
	s.setUserActive(user, !user.isActive)
}

func (s *sequence) setUserActive(user *modelUser, isActive bool) {
	user.isActive = isActive
	s.UpdateRow(simulator.UsersTable, user.id, row{"active": fmt.Sprint(user.isActive)})
	s.logStep("set active = %t on %s", user.isActive, user)
}

func (s *sequence) setUserName(user *modelUser, name string) {
	s.logStep("rename %s to %s", user, name)
	user.formerNames, user.name = append(user.formerNames, user.name), name
	s.UpdateRow(simulator.UsersTable, user.id, row{"user_name": name})
}

// renameUser renames a user, unless their name was reassigned to them. So each name has at most one former user.
func (s *sequence) renameUser() {
	if user := s.pickUser(); s.oracle.findFormerUser(user.name) == nil {
		s.setUserName(user, s.generateName(pick(s, "svc_", "team_", "app_")))
	}
}

// reassignName renames a user, and gives their name to a new or an existing user.
func (s *sequence) reassignName() {
	previous, successor := s.pickUser(), pick(s, s.oracle.listNamedUsers()...)
	name := previous.name
	if s.oracle.findFormerUser(name) != nil {
		return
	}
	s.setUserName(previous, s.generateName("app_"))
	if successor != previous && s.oracle.findFormerUser(successor.name) == nil && s.isChosen(40) {
		s.setUserName(successor, name)
	} else {
		successor = s.addUser(name)
	}
	if s.isChosen(60) {
		s.setUserLimit(s.pickEndpoint(), successor, s.pickLimit())
	}
}

func (s *sequence) sendTraffic() {
	s.sendBurst(s.pickEndpoint(), s.pickUser(), pick(s, modelBursts...))
}

func (s *sequence) sendBurst(endpoint string, user *modelUser, requestCount int) {
	if !user.isActive {
		return
	}
	violationCount := s.SimulateRequests(user.name, path.Base(endpoint), requestCount)
	s.oracle.recordTraffic(endpoint, user, requestCount, violationCount)
	s.logStep("%s sends %d requests to %s, %d rejected", user, requestCount, path.Base(endpoint), violationCount)
}

// addUnknownUserCount adds a count whose user is empty or cannot be found.
func (s *sequence) addUnknownUserCount() {
	endpoint, user, requestCount := s.pickEndpoint(), pick(s, s.oracle.listUnknownUsers()...), pick(s, modelBursts...)
	if rule := findEffectiveRule(s.oracle.listRules(endpoint), user); rule != nil {
		s.AddCount(rule.id, user.id, s.clock.Now().Truncate(time.Hour), requestCount)
		s.oracle.recordTraffic(endpoint, user, requestCount, 0)
		s.logStep("count %d requests to %s for %s", requestCount, path.Base(endpoint), user)
	}
}

// pickRule calls action with a random rule, if the endpoint that it picks has any. It prefers an effective rule.
func (s *sequence) pickRule(action func(modelRule)) {
	rules := s.oracle.listRules(s.pickEndpoint())
	if effective := findEffectiveRule(rules, s.pickUser()); effective != nil && s.isChosen(60) {
		action(*effective)
	} else if len(rules) > 0 {
		action(pick(s, rules...))
	}
}

func (s *sequence) addOutsideRule() {
	s.insertRule(s.pickEndpoint(), s.pickKey(), s.pickLimit())
}

// insertRule adds a rule for key, which is as for [newLimits], unless the instance would reject it.
func (s *sequence) insertRule(endpoint, key string, limit int64) {
	if key == "*" && len(s.ListRows(rulesTable, row{"rest_api_resource": endpoint, "type": "All"})) > 0 {
		return
	}
	columns := s.newAudienceColumns(key)
	columns["table"], columns["requests"] = path.Base(endpoint), fmt.Sprint(limit)
	columns["name"] = s.generateName("outside rule ")
	s.AddRule(columns)
	s.logStep("add %s on %s: %s = %d", columns["name"], path.Base(endpoint), key, limit)
}

func (s *sequence) editOutsideRule() {
	s.pickRule(func(rule modelRule) { s.setRuleLimit(rule, s.pickLimit()) })
}

func (s *sequence) setRuleLimit(rule modelRule, limit int64) {
	s.SetRuleLimit(rule.id, limit)
	s.logStep("edit %s to %d", rule, limit)
}

func (s *sequence) toggleRule() {
	s.pickRule(func(rule modelRule) {
		s.UpdateRow(rulesTable, rule.id, row{"active": fmt.Sprint(!rule.isActive)})
		s.logStep("toggle the active flag of %s", rule)
	})
}

func (s *sequence) deleteRule() {
	s.pickRule(func(rule modelRule) {
		s.DeleteRow(rulesTable, rule.id)
		s.logStep("delete %s", rule)
	})
}

// setUserLimit edits the single-user rule of user on endpoint, or adds one.
func (s *sequence) setUserLimit(endpoint string, user *modelUser, limit int64) {
	if rule := findEffectiveRule(s.oracle.listRules(endpoint), user); rule != nil && rule.audience.user != nil {
		s.setRuleLimit(*rule, limit)
	} else {
		s.insertRule(endpoint, user.name, limit)
	}
}

// blockUser changes a rule in a way that may reduce a user's limit, and then sends traffic as that user.
func (s *sequence) blockUser() {
	endpoint, user := s.pickEndpoint(), s.pickUser()
	switch rule := findEffectiveRule(s.oracle.listRules(endpoint), user); {
	case rule == nil || s.isChosen(40):
		s.setUserLimit(endpoint, user, pick(s, modelLimits[:2]...))
	case rule.audience == allUsers || s.isChosen(30):
		s.setRuleLimit(*rule, pick(s, modelLimits[:2]...))
	case s.isChosen(60):
		s.UpdateRow(rulesTable, rule.id, row{"active": "false"})
		s.logStep("deactivate %s", rule)
	default:
		s.DeleteRow(rulesTable, rule.id)
		s.logStep("delete %s", rule)
	}
	s.advanceClock(time.Second)
	s.sendBurst(endpoint, user, pick(s, modelBursts...))
}

// exemptUser gives a user the highest limit, and then sends traffic as that user.
func (s *sequence) exemptUser() {
	endpoint, user := s.pickEndpoint(), s.pickUser()
	s.setUserLimit(endpoint, user, slices.Max(modelLimits))
	s.advanceClock(time.Second)
	s.sendBurst(endpoint, user, pick(s, modelBursts...))
}

func (s *sequence) cloneInstance() {
	s.SimulateClone()
	s.logStep("clone")
}

func (s *sequence) clearCounts() {
	s.ClearCounts()
	s.logStep("clear the counts")
}

func (s *sequence) passTime() {
	hours := pick(s, 1, 1, 1, 1, 2, 2, 5, 23, 26, 71, 80, 15*24, 60*24)
	s.advanceClock(time.Duration(hours) * time.Hour)
	s.logStep("%d hours have passed", hours)
}

// recordWithClearing records the history. If the counts fill several pages, the instance clears them after the first.
func (s *sequence) recordWithClearing() {
	if len(s.ListRows(simulator.CountsTable, nil)) > 1 {
		defer func(pageSize int) { s.PageSize = pageSize }(s.PageSize)
		defer s.ClearFaults()
		s.PageSize = 1
		s.InjectFault(http.MethodGet, simulator.CountsTable, 1, func(exchange *simulator.Exchange) {
			response := exchange.Execute()
			s.clearCounts()
			exchange.Send(response)
		})
	}
	s.record()
}

func (s *sequence) record() {
	s.recordHistory()
	s.oracle.recordHistory()
	s.logStep("record the history")
}

// recordForDays records at the same hour on consecutive days, each of which has traffic just after midnight.
func (s *sequence) recordForDays() {
	hourOfDay := time.Duration(pick(s, 20, 23)) * time.Hour
	for range 1 + s.random.IntN(3) {
		now := s.clock.Now()
		s.advanceClock(now.Truncate(day).Add(day + time.Minute).Sub(now))
		s.sendBurst(s.focusEndpoint, s.pickUser(), 1)
		s.advanceClock(hourOfDay)
		s.record()
	}
}
