package simulator

import "time"

// RetentionMode selects how the instance purges counts (daily) and violations (every 14 days). Whether a live instance
// purges by row age or at a fixed time is unknown.
type RetentionMode int

// The retention modes.
const (
	NeverPurge RetentionMode = iota
	PurgeByAge
	PurgeAtMidnight // counts at 00:00 UTC each day, violations every 14th day
)

const (
	day                = 24 * time.Hour
	violationRetention = 14 * day
)

// PurgeExpiredRows deletes the counts, violations and analytics that have expired. Every request also does so.
func (in *Instance) PurgeExpiredRows() { in.withLock(in.purgeExpiredRows) }

// ClearCounts deletes every count, as the instance's daily job does.
func (in *Instance) ClearCounts() {
	in.withLock(func() {
		in.tables[CountsTable].deleteFunc(func(Row) bool { return true })
		clear(in.counters)
	})
}

func (in *Instance) purgeExpiredRows() {
	hour := in.now().Truncate(time.Hour)
	if in.options.Retention == NeverPurge || hour.Equal(in.purgedAt) {
		return
	}
	in.purgedAt = hour
	purgeTable := func(table, column string, retention time.Duration) {
		cutoff := hour.Add(-retention)
		if in.options.Retention == PurgeAtMidnight {
			cutoff = hour.Truncate(retention)
		}
		in.tables[table].deleteFunc(func(row Row) bool { return row[column] < cutoff.Format(time.DateTime) })
	}
	purgeTable(CountsTable, "count_start", day)
	purgeTable(ViolationsTable, "sys_created_on", violationRetention)
	in.tables[AnalyticsTable].deleteFunc(func(row Row) bool {
		return row["start_period"] < hour.Add(-33*day).Format(time.DateTime)
	})
}

// deleteRow deletes the row id from table. If DeletesTrafficWithRule is set, deleting a rule cascades to its counts and
// violations.
func (in *Instance) deleteRow(table, id string) {
	in.tables[table].deleteFunc(func(row Row) bool { return row.ID() == id })
	if table == RulesTable && in.options.DeletesTrafficWithRule {
		for _, traffic := range []string{CountsTable, ViolationsTable} {
			in.tables[traffic].deleteFunc(func(row Row) bool { return row["rate_limit_rule"] == id })
		}
	}
}
