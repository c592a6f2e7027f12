package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
)

// changeKind classifies a LimitChange. The comment lists the kinds in this order.
type changeKind int

const (
	removal changeKind = iota
	increase
	reduction
	addition
	sameLimit // the rule changes in another way
	changeKindCount
)

// changeKindNames holds the singular noun and the section title of each kind.
var changeKindNames = [changeKindCount]struct{ noun, title string }{
	removal:   {"removal", "Removed limits"},
	increase:  {"increase", "Increases"},
	reduction: {"reduction", "Reductions"},
	addition:  {"new limit", "New limits"},
	sameLimit: {"other change", "Other changes"},
}

func (c LimitChange) classify() changeKind {
	switch order := compareLimits(c.NewLimit, c.OldLimit); {
	case order == 0:
		return sameLimit
	case c.NewLimit == nil:
		return removal
	case c.OldLimit == nil:
		return addition
	case order > 0:
		return increase
	default:
		return reduction
	}
}

// computeFactor returns the ratio of the higher limit to the lower one. It is +Inf if either is absent, 0 or unlimited.
func (c LimitChange) computeFactor() float64 {
	low, high := getLimitValue(c.OldLimit), getLimitValue(c.NewLimit)
	low, high = min(low, high), max(low, high)
	if low <= 0 || high >= ratelimit.Unlimited {
		return math.Inf(1)
	}
	return float64(high) / float64(low)
}

// formatEffect describes the direction and the factor of the change.
func (c LimitChange) formatEffect() string {
	kind := c.classify()
	switch {
	case kind == sameLimit:
		return "same limit"
	case kind == removal && c.Audience == allUsersAudience:
		return "**no default limit**"
	case kind == removal:
		return "rule removed"
	case kind == addition && c.Audience == allUsersAudience && *c.NewLimit < ratelimit.Unlimited:
		return "**first default limit**"
	case kind == addition:
		return "rule added"
	}
	direction := map[changeKind]string{increase: "higher", reduction: "lower"}[kind]
	factor := c.computeFactor()
	switch {
	case kind == increase && *c.NewLimit >= ratelimit.Unlimited:
		return "**now unlimited**"
	case kind == reduction && *c.OldLimit >= ratelimit.Unlimited:
		return "**now limited**"
	case math.IsInf(factor, 1):
		return "**" + direction + "**"
	case factor < 2: // a factor such as 1.04 is easier to read as a percentage
		percent := math.Abs(float64(*c.NewLimit-*c.OldLimit)) / float64(*c.OldLimit) * 100
		return formatDecimal(percent) + "% " + direction
	default:
		return fmt.Sprintf("**%s× %s**", formatDecimal(factor), direction)
	}
}

// formatDecimal returns value with at most one decimal place, or none from 100.
func formatDecimal(value float64) string {
	switch {
	case value >= 100:
		return formatInteger(int64(math.Round(value)))
	case value < 0.1:
		return "under 0.1"
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0")
}

// compareChanges orders changes by importance, so that changes that differ only in their endpoint are adjacent.
func compareChanges(a, b LimitChange) int {
	return cmp.Or(compareIgnoringEndpoint(a, b), strings.Compare(a.Endpoint, b.Endpoint))
}

func compareIgnoringEndpoint(a, b LimitChange) int {
	return cmp.Or(
		cmp.Compare(a.classify(), b.classify()),
		cmp.Compare(b.computeFactor(), a.computeFactor()),
		strings.Compare(a.Audience, b.Audience), // all users, then roles, then users
		compareLimits(a.OldLimit, b.OldLimit),
		compareLimits(a.NewLimit, b.NewLimit),
		strings.Compare(strconv.FormatBool(a.IsDrift), strconv.FormatBool(b.IsDrift)),
	)
}

// getLimitValue returns *limit, or a value above every limit if limit is nil.
func getLimitValue(limit *int64) int64 {
	if limit == nil {
		return math.MaxInt64
	}
	return *limit
}

func compareLimits(a, b *int64) int { return cmp.Compare(getLimitValue(a), getLimitValue(b)) }

// changeGroup is one change that is made on several endpoints.
type changeGroup struct {
	LimitChange
	endpoints []string
}

// groupChanges merges the changes that differ only in their endpoint. changes must be sorted by compareChanges.
func groupChanges(changes []LimitChange) []changeGroup {
	var groups []changeGroup
	for i, change := range changes {
		if i == 0 || compareIgnoringEndpoint(changes[i-1], change) != 0 {
			groups = append(groups, changeGroup{LimitChange: change})
		}
		last := &groups[len(groups)-1]
		last.endpoints = append(last.endpoints, change.Endpoint)
	}
	return groups
}

const allUsersAudience = string(ratelimit.AllUsers)

func formatAudience(audience string) string {
	if audience == allUsersAudience {
		return "All users"
	}
	if name, isRole := strings.CutPrefix(audience, "role:"); isRole {
		return "Role " + formatCode(name)
	}
	return "User " + formatCode(strings.TrimPrefix(audience, "user:"))
}

// formatLimit returns limit as a number, or ifAbsent if it is nil.
func formatLimit(limit *int64, ifAbsent string) string {
	switch {
	case limit == nil:
		return ifAbsent
	case *limit >= ratelimit.Unlimited:
		return "unlimited"
	default:
		return formatInteger(*limit)
	}
}
