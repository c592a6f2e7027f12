package traffic

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// totalKey identifies a total. segmentStart is zero unless violations are split by day.
type totalKey struct {
	ruleID, userID string
	segmentStart   int64
}

// violationTotals maps a rule and user to their violation total.
type violationTotals map[totalKey]usage.ViolationTotal

func (s violationTotals) add(total usage.ViolationTotal) { s.addAt(0, total) }

func (s violationTotals) addAt(segmentStart int64, total usage.ViolationTotal) {
	key := totalKey{total.RuleID, total.User.ID, segmentStart}
	total.Count += s[key].Count
	total.Range = total.Range.Union(s[key].Range)
	s[key] = total
}

// get returns what add has stored for the rule and user of total.
func (s violationTotals) get(total usage.ViolationTotal) usage.ViolationTotal {
	return s[totalKey{ruleID: total.RuleID, userID: total.User.ID}]
}

// violationAccumulator aggregates violations as a stream, because a table can have millions of rows.
type violationAccumulator struct {
	filter      Filter
	limit       int
	hours       countedHours
	clock       usage.Clock
	splitsByDay bool
	undated     *undatedRows

	// totals covers every violation, and uncounted those in hours without counts.
	totals, uncounted violationTotals
	hourly            *usage.HourlyCounts
	newest            []usage.Violation
	names             map[string]string // by user sys_id; empty if the row has no name
}

func (v *violationQuery) newAccumulator() *violationAccumulator {
	accumulator := &violationAccumulator{
		filter:      v.filter,
		limit:       v.limit,
		hours:       v.hours,
		clock:       v.clock,
		splitsByDay: v.splitsByDay,
		undated:     &v.undated,
		totals:      violationTotals{},
		uncounted:   violationTotals{},
		hourly:      usage.NewHourlyCounts(),
		names:       map[string]string{},
	}
	for _, user := range v.counts.Users() {
		accumulator.names[user.ID] = user.Name
	}
	return accumulator
}

func decodeViolation(record servicenow.Record) (usage.Violation, error) {
	if err := ViolationsTable.RequireColumns(record, "rate_limit_rule", "user", violationTimeColumn); err != nil {
		return usage.Violation{}, err
	}
	at, err := record.ParseTime(violationTimeColumn)
	return usage.Violation{
		ID:         record.ID(),
		RuleID:     record["rate_limit_rule"],
		User:       decodeUser(record),
		OccurredAt: at,
	}, err
}

func (t *violationAccumulator) addRow(record servicenow.Record) error {
	if t.undated.skip(ViolationsTable, violationTimeColumn, record) {
		return nil
	}
	violation, err := decodeViolation(record)
	if err != nil || !t.filter.matches(violation.RuleID, violation.User.ID) {
		return err
	}
	at := violation.OccurredAt
	t.names[violation.User.ID] = violation.User.Name
	// Demand is computed from the whole hour, including any part outside the filter's range.
	hour, isCounted := t.hours.findHour(at)
	if isCounted {
		t.hourly.Add(usage.Count{RuleID: violation.RuleID, User: violation.User, Hour: hour, Requests: 1})
	}
	if at.Before(t.filter.Since) || t.filter.isAfterRange(at) {
		return nil
	}
	total := usage.ViolationTotal{
		RuleID: violation.RuleID, User: violation.User, Count: 1, Range: usage.TimeRange{First: at, Last: at},
	}
	t.totals.add(total)
	if !isCounted {
		t.addUncounted(total)
	}
	t.newest = append(t.newest, violation)
	if len(t.newest) > 2*t.limit {
		t.keepNewest()
	}
	return nil
}

// addUncounted adds total to t.uncounted. If t.splitsByDay is set, total must lie within one segment.
func (t *violationAccumulator) addUncounted(total usage.ViolationTotal) {
	var segmentStart int64
	if t.splitsByDay {
		segmentStart = t.hours.findSegment(total.Range.First, t.clock).from.Unix()
	}
	t.uncounted.addAt(segmentStart, total)
}

// sumHourly returns the violations in all counted hours for the rule and user of total.
func (t *violationAccumulator) sumHourly(total usage.ViolationTotal) (sum int64) {
	for _, hour := range t.hours {
		sum += t.hourly.Requests(total.RuleID, total.User.ID, hour)
	}
	return sum
}

func (t *violationAccumulator) keepNewest() {
	slices.SortFunc(t.newest, func(a, b usage.Violation) int {
		return cmp.Or(b.OccurredAt.Compare(a.OccurredAt), strings.Compare(a.ID, b.ID))
	})
	t.newest = t.newest[:min(len(t.newest), t.limit)]
}

// listWithNames returns the values of sums with their user names set, in unspecified order.
func (t *violationAccumulator) listWithNames(sums violationTotals) []usage.ViolationTotal {
	totals := make([]usage.ViolationTotal, 0, len(sums))
	for _, total := range sums {
		total.User.Name = t.names[total.User.ID]
		totals = append(totals, total)
	}
	return totals
}

// countedHours lists the start of each hour that has counts, in ascending order.
type countedHours []time.Time

// getEnd returns the end of the hour at index i. It is capped at the next hour's start, because the simulator's hours
// can be shorter than 60 minutes.
func (h countedHours) getEnd(i int) time.Time {
	end := h[i].Add(time.Hour)
	if i+1 < len(h) && h[i+1].Before(end) {
		return h[i+1]
	}
	return end
}

func (h countedHours) findHour(at time.Time) (start time.Time, counted bool) {
	i := sort.Search(len(h), func(i int) bool { return h[i].After(at) }) - 1
	if i < 0 || !at.Before(h.getEnd(i)) {
		return time.Time{}, false
	}
	return h[i], true
}
