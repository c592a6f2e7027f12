package usage

import "slices"

// MaxDailyEntries is the number of daily entries above which a history is compacted.
const MaxDailyEntries = 1_000_000

// Compact compacts callers by ascending peak demand until d has at most maxEntries entries or every caller is
// compacted. Callers with violations or with one of exclusions are compacted last.
func (d Demand) Compact(maxEntries int, exclusions Exclusions) {
	excess := -maxEntries
	for _, user := range d.All() {
		excess += len(user.Days)
	}
	if excess <= 0 {
		return
	}
	callers := d.rankCallers()
	for _, includesProtected := range []bool{false, true} {
		for _, caller := range callers {
			user := d[caller.endpoint][caller.userID]
			if excess <= 0 {
				return
			}
			if includesProtected || !user.isProtected(exclusions) {
				compacted := user.Compact(exclusions)
				excess -= len(user.Days) - len(compacted.Days)
				d[caller.endpoint][caller.userID] = compacted
			}
		}
	}
}

func (u UserDemand) isProtected(exclusions Exclusions) bool {
	return slices.ContainsFunc(u.Days, func(entry DailyEntry) bool { return entry.Violations > 0 }) ||
		len(exclusions.selectUser(u.User.ID)) > 0
}

// Compact returns u without the entries for which a later day has an equal or higher peak, which preserves the peak
// since any day. An excluded entry is retained and displaces no other, so that holds with and without exclusions.
func (u UserDemand) Compact(exclusions Exclusions) UserDemand {
	var (
		retained  []DailyEntry
		laterPeak int64
	)
	exclusions = exclusions.selectUser(u.User.ID)
	for _, entry := range slices.Backward(u.Days) {
		if exclusions.Contains(u.User.ID, entry.Date()) {
			retained = append(retained, entry)
		} else if entry.Requests > laterPeak {
			retained, laterPeak = append(retained, entry), entry.Requests
		}
	}
	if len(retained) < len(u.Days) {
		slices.Reverse(retained)
		u.Days, u.CompactedThrough = retained, retained[len(retained)-1].Date()
	}
	return u
}
