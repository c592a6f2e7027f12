package simulator

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

type counterKey struct {
	ruleID, userID string
	windowStart    time.Time
}

// counter holds the request count of one user under one rule in one window, and its rows in the counts table.
type counter struct {
	requestCount int
	rows         []Row
}

// enforceLimit counts r against the effective rule for user. It returns the rate limit headers, and a 429 response if
// the limit is exceeded or else the zero Response.
func (in *Instance) enforceLimit(r Request, user Row) (http.Header, Response) {
	resource := in.formatResource(r)
	in.addToAnalytics(resource, user)
	rule := in.findEffectiveRule(resource, user)
	limit, _ := strconv.Atoi(rule["requests"])
	if rule == nil || limit == 0 && in.options.ZeroIsUnlimited {
		return nil, Response{}
	}
	// The clock is read once, so that the timestamps in the response are consistent.
	now := in.now()
	windowStart := now.Truncate(in.options.Window)
	requestCount, resetAt := in.incrementCounter(rule, user, windowStart, limit), windowStart.Add(in.options.Window)

	header := http.Header{"Date": {now.Format(http.TimeFormat)}}
	if !in.options.OmitsRateLimitHeaders {
		header.Set("X-RateLimit-Limit", strconv.Itoa(limit))
		header.Set("X-RateLimit-Reset", strconv.FormatInt(resetAt.Unix(), 10))
		header.Set("X-RateLimit-Rule", rule.ID())
	}
	if in.options.SendsRemainingHeader {
		header.Set("X-RateLimit-Remaining", strconv.Itoa(max(limit-requestCount, 0)))
	}
	if requestCount <= limit {
		return header, Response{}
	}
	in.traffic.ViolationCount++
	in.addRow(ViolationsTable, Row{"rate_limit_rule": rule.ID(), "user": user.ID()})
	header.Set("Retry-After", strconv.Itoa(int(math.Ceil(resetAt.Sub(now).Seconds()))))
	if in.options.RetryAfterIsDate {
		header.Set("Retry-After", resetAt.Format(http.TimeFormat))
	}
	detail := fmt.Sprintf("Rate limit of %d requests per hour for %s exceeded", limit, rule["api"])
	return header, NewErrorResponse(http.StatusTooManyRequests, "Rate limit exceeded", detail)
}

// formatResource returns the method and path of r in the format of the rest_api_resource column.
func (in *Instance) formatResource(r Request) string {
	path := strings.TrimPrefix(r.Path, "/api")
	if r.id != "" && r.id != "insertMultiple" {
		path = strings.TrimSuffix(path, r.id) + "{sys_id}"
	}
	if matchedRoute := in.findRoute(r); matchedRoute != nil {
		path = matchedRoute.path
	}
	return r.Method + " " + path
}

func (in *Instance) findEffectiveRule(resource string, user Row) Row {
	sameRoute := func(other string) bool { return other == resource }
	if in.options.VersionsShareRules {
		unversioned := func(text string) string {
			method, path, _ := strings.Cut(text, " ")
			return method + routeVersionPattern.ReplaceAllString(path, "$1/")
		}
		sameRoute = func(other string) bool { return unversioned(other) == unversioned(resource) }
	}
	lowestByType := map[string]Row{}
	for _, rule := range in.tables[RulesTable].rows {
		if !sameRoute(rule["rest_api_resource"]) || rule["active"] != "true" || !in.matchesAudience(rule, user) {
			continue
		}
		limit, _ := strconv.Atoi(rule["requests"])
		lowest := lowestByType[rule["type"]]
		if lowestLimit, _ := strconv.Atoi(lowest["requests"]); lowest == nil || limit < lowestLimit {
			lowestByType[rule["type"]] = rule
		}
	}
	for _, ruleType := range []string{"User", "Role", "All"} {
		if rule := lowestByType[ruleType]; rule != nil {
			return rule
		}
	}
	return nil
}

func (in *Instance) matchesAudience(rule, user Row) bool {
	switch rule["type"] {
	case "User":
		return rule["user"] == user.ID()
	case "Role":
		return in.matchesRole(user, rule["role"])
	}
	return true
}

func (in *Instance) matchesRole(user Row, roleID string) bool {
	getRoleName := func(id string) string { return in.tables[RolesTable].byID[id]["name"] }
	if getRoleName(roleID) == "public" && (user["user_name"] == "guest" || in.options.AllUsersMatchPublic) {
		return true
	}
	return slices.ContainsFunc(in.tables[GrantsTable].rows, func(grant Row) bool {
		isAdmin := in.options.AdminMatchesEveryRole && getRoleName(grant["role"]) == "admin"
		return grant["user"] == user.ID() && grant["state"] == "active" && (grant["role"] == roleID || isAdmin)
	})
}

// incrementCounter counts one request by user under rule and returns the window's total, including violations.
func (in *Instance) incrementCounter(rule, user Row, windowStart time.Time, limit int) int {
	key := counterKey{rule.ID(), user.ID(), windowStart}
	if in.counters[key] == nil {
		in.counters[key] = &counter{}
	}
	c, node := in.counters[key], 0
	if c.requestCount >= limit && in.options.ExcludesViolationsFromCounts {
		return c.requestCount + 1
	}
	if in.options.CountsPerNode {
		node = c.requestCount % 2
	}
	if node == len(c.rows) {
		c.rows = append(
			c.rows,
			in.addRow(
				CountsTable,
				Row{
					"rate_limit_rule": key.ruleID,
					"user":            key.userID,
					"count_start":     key.windowStart.Format(time.DateTime),
				},
			),
		)
	}
	nodeCount, _ := strconv.Atoi(c.rows[node]["request_count"])
	c.rows[node]["request_count"] = strconv.Itoa(nodeCount + 1)
	c.requestCount++
	return c.requestCount
}

func (in *Instance) resetCounts(ruleID string) {
	windowStart := in.now().Truncate(in.options.Window).Format(time.DateTime)
	for key, c := range in.counters {
		if key.ruleID == ruleID {
			c.requestCount = 0
		}
	}
	for _, row := range in.tables[CountsTable].rows {
		if row["rate_limit_rule"] == ruleID && row["count_start"] == windowStart {
			row["request_count"] = "0"
		}
	}
	in.tables[ViolationsTable].deleteFunc(
		func(row Row) bool { return row["rate_limit_rule"] == ruleID && row["sys_created_on"] >= windowStart },
	)
}
